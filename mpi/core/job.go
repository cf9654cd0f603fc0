//go:build linux

package main

// #include "core.h"
import "C"

import (
	"context"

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
		cfg.UseMPIRules(bool(job.threaded))
		cfg.OnEnd = exitIfEnded
		member, err = node.Join(forever, cfg)
	}
	if err != nil {
		exitIfEnded(err)
		return code(err)
	}
	engine = member.Engine
	enter()
	defer leave()
	self = member.OpenSelf()
	job.world, job.self = publish(member.World), publish(self)
	if member.Parent != nil {
		job.parent = publish(member.Parent)
	}
	if isReplacement() {
		// The other ranks are in the loop, and would never answer a call that comes before it.
		member.World.Revoke()
	}
	return C.CORE_OK
}
