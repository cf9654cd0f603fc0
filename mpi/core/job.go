//go:build linux

package main

// #include "core.h"
import "C"

import (
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
	"github.com/muster-ft/muster/pml"
)

// These are set once, by core_init.
var (
	member *node.Node
	engine *pml.Engine
	self   *comm.Comm
)

// forever is the context of every call, since MPI has no deadlines.
var forever = context.Background()

// enter begins a call, and leave ends it.
func enter() {
	if engine.Lock(); batch != nil {
		visit()
	}
}

func leave() { engine.Unlock() }

//export core_init
func core_init(job *C.struct_core_job) C.int {
	var cfg comm.Config
	err := cfg.FillFromEnvironment()
	if err == nil {
		err = cfg.Identity.Take()
	}
	if err == nil {
		member, err = node.Join(forever, cfg)
	}
	if err != nil {
		return code(err)
	}
	engine = member.Engine
	enter()
	defer leave()
	self = member.OpenSelf()
	job.world, job.self = publish(member.World), publish(self)
	return C.CORE_OK
}

//export core_finalize
func core_finalize() C.int { return code(member.Close(forever)) }

//export core_abort
func core_abort(_ C.int, reason *C.char) {
	code(errors.Join(member.Abort(forever, C.GoString(reason))))
}
