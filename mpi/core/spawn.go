//go:build linux

package main

// #include "core.h"
import "C"

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/job/spawn"
	"github.com/muster-ft/muster/internal/mpi/node"
)

func commandOf(c *C.struct_core_command) spawn.Command {
	command := spawn.Command{
		Count: int(c.count), Program: C.GoString(c.program), Dir: C.GoString(c.dir), Path: filepath.SplitList(C.GoString(c.path)),
		Env: strings.FieldsFunc(C.GoString(c.env), func(r rune) bool { return r == '\n' }),
	}
	for _, argument := range array(c.argv, c.argc) {
		command.Args = append(command.Args, C.GoString(argument))
	}
	// The launcher preloads our library only into the programs on its command line, where their RPATH leads to another.
	if preload := os.Getenv("LD_PRELOAD"); preload != "" && runsThisProgram(command) {
		command.Env = slices.Insert(command.Env, 0, "LD_PRELOAD="+preload)
	}
	return command
}

func runsThisProgram(command spawn.Command) bool {
	resolved, err := spawn.Resolve([]spawn.Command{command})
	if err != nil {
		return false
	}
	other, _ := os.Stat(resolved[0].Program)
	own, _ := os.Stat("/proc/self/exe")
	return os.SameFile(own, other) // false if either is nil
}

//export core_comm_spawn
func core_comm_spawn(id, root C.int, first *C.struct_core_command, n C.int, made *C.struct_core_comm) C.int {
	var commands []spawn.Command
	for i := range array(first, n) {
		commands = append(commands, commandOf(&array(first, n)[i]))
	}
	enter()
	defer leave()
	c, err := node.Spawn(forever, commOf(id), int(root), commands)
	if err == nil {
		*made = publish(c)
	}
	return code(err)
}

//export core_comm_disconnect
func core_comm_disconnect(id C.int) {
	enter()
	defer leave()
	if c := commOf(id); c != nil {
		_ = c.Disconnect(forever) // fails only the second time
	}
}
