//go:build linux

package main

// #include "core.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/muster-ft/muster/ft/resilient"
	_ "github.com/muster-ft/muster/ft/resilient/s3" // a C program cannot ask for it
	"github.com/muster-ft/muster/internal/job/settings"
)

// options are those of the next loop.
var options resilient.Config

//export core_loop_set
func core_loop_set(name, text *C.char) C.int {
	option := C.GoString(name)
	if err := setOption(option, C.GoString(text)); err != nil {
		return code(fmt.Errorf("%s: %w", option, err))
	}
	return C.CORE_OK
}

func setOption(option, value string) (err error) {
	counts := map[string]*int{
		"copies": &options.Copies, "parity": &options.Parity,
		"min_ranks": &options.MinRanks, "max_ranks": &options.MaxRanks, "max_epochs": &options.MaxEpochs,
	}
	switch count := counts[option]; {
	case count != nil:
		if *count, err = strconv.Atoi(value); err != nil || *count < 0 {
			return fmt.Errorf("%q is not a whole number from 0 up", value)
		}
	case option == "dir":
		options.Dir = value
	case option == "flush_every":
		options.FlushEvery, err = settings.ParseDuration(value)
	case option == "replace_wait":
		options.ReplaceWait, err = settings.ParseDuration(value)
		options.ReplaceWait = cmp.Or(options.ReplaceWait, -1) // zero would be the default
	default:
		return errors.New("there is no such option, only copies, parity, min_ranks, max_ranks, max_epochs, replace_wait, dir and flush_every")
	}
	return err
}
