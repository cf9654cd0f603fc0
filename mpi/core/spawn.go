//go:build linux

package main

// #include "core.h"
import "C"

import (
	"path/filepath"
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
	return command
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
