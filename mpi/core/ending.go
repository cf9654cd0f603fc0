//go:build linux

package main

// #include "core.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/settings"
)

// An abort's reason ends with its code, which is how that reaches every process.
const codeFormat = "%s (code %d)"

// exitIfEnded ends a process whose job has been aborted, or has fenced it. No call of the program may see that, and one
// that is computing must stop too. Like a kill, it runs no exit handler.
func exitIfEnded(cause error) {
	switch {
	case errors.Is(cause, fault.ErrAborted):
		if match := regexp.MustCompile(` \(code (-?\d+)\)$`).FindStringSubmatch(cause.Error()); match != nil {
			status, _ := strconv.Atoi(match[1])
			os.Exit(status) // its author has said why
		}
		if settings.Variable("MUSTER_LAUNCHER_PID") != "" {
			os.Exit(1) // the launcher says why
		}
	case !errors.Is(cause, fault.ErrFenced):
		return
	}
	fmt.Fprintf(os.Stderr, "muster: process %d exits: %v\n", os.Getpid(), cause)
	os.Exit(1)
}

//export core_abort
func core_abort(status C.int, reason *C.char) {
	_ = member.Abort(forever, fmt.Sprintf(codeFormat, C.GoString(reason), status)) // the others then see a death
}

//export core_follow
func core_follow() { member.Follow() }

// core_finalize returns CORE_PROC_FAILED only if errors are fatal at every rank.
//
//export core_finalize
func core_finalize() C.int {
	enter() // which begins what the front has left for it
	leave()
	err := member.Close(forever)
	enter()
	defer leave()
	if err == nil {
		err = member.UnheededDeath()
	}
	return code(err)
}

//export core_comm_set_fatal
func core_comm_set_fatal(id C.int, fatal C.bool) {
	enter()
	defer leave()
	if c := commOf(id); c != nil {
		c.SetPatient(bool(fatal))
	}
}
