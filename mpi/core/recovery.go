//go:build linux

package main

// #include "core.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// A loop is a resilient.Run whose body is the program. Run has a goroutine of its own, and the two take turns.
type loop struct {
	turns        chan turn  // from Run
	outcomes     chan error // of the program's epochs
	retire       func()
	endTolerance func(survivors *comm.Comm)
	epoch        *epoch // nil during Run's turn
}

// A turn is the next epoch, or else what Run has returned.
type turn struct {
	epoch     *epoch
	survivors *ft.Comm
	err       error
}

type epoch struct {
	*resilient.Epoch
	lifetime context.Context
	work     *comm.Comm
	err      error // the first that the program has met
}

// running is nil outside the loop.
var running *loop

func isReplacement() bool { return member.Replacement() && member.Parent == nil }

//export core_loop_replacement
func core_loop_replacement() C.bool { return C.bool(isReplacement()) }

func beginLoop(base *comm.Comm) *loop {
	retiring := make(chan struct{})
	l := &loop{
		turns: make(chan turn), outcomes: make(chan error), retire: sync.OnceFunc(func() { close(retiring) }),
		endTolerance: member.Tolerate(),
	}
	cfg := options
	if cfg.Retire = retiring; base == member.World && member.Parent == nil {
		cfg.MaxRanks = cmp.Or(cfg.MaxRanks, member.InitialSize())
	}
	go func() {
		survivors, err := resilient.Run(forever, bridge.Public(base).(*ft.Comm), cfg, func(ctx context.Context, e *resilient.Epoch) error {
			// A rank that uses the wrong communicator must not wait there for one that has left the epoch.
			defer context.AfterFunc(ctx, func() { revokeIfOpen(base) })()
			l.turns <- turn{epoch: &epoch{Epoch: e, lifetime: ctx, work: bridge.Comm(e.Comm())}}
			return <-l.outcomes
		})
		l.turns <- turn{survivors: survivors, err: err}
	}()
	return l
}

func revokeIfOpen(c *comm.Comm) {
	engine.Lock()
	defer leave()
	if c.Usable() == nil {
		c.Revoke()
	}
}

// core_loop_next begins a loop on a communicator, or else ends the current epoch.
//
//export core_loop_next
func core_loop_next(id C.int, kind *C.enum_core_turn, made *C.struct_core_comm) C.int {
	enter()
	defer leave()
	if running == nil {
		running = beginLoop(commOf(id))
	}
	l, ended := running, running.epoch
	l.epoch = nil
	leave()
	if ended != nil {
		l.outcomes <- cmp.Or(ended.err, context.Cause(ended.lifetime))
	}
	next := <-l.turns
	retired := errors.Is(next.err, resilient.ErrRetired)
	if retired {
		_ = member.Leave(forever) // which logs its error
	}
	enter()
	if ended != nil {
		_ = ended.work.AwaitFamily(forever) // only a context can make it fail
	}
	switch {
	case retired:
		*kind = C.CORE_RETIRED
	case next.err != nil:
		return code(unlabeled(next.err))
	case next.epoch != nil:
		l.epoch, *kind, *made = next.epoch, C.CORE_EPOCH, publish(next.epoch.work)
	default:
		survivors := bridge.Comm(next.survivors)
		l.endTolerance(survivors)
		running, *kind, *made = nil, C.CORE_FINISHED, publish(survivors)
	}
	return C.CORE_OK
}

// interrupted reports that the epoch cannot be completed, and has then given all of its buffers back. An error makes that
// so, at every rank: a program that has overlooked it must not go on.
func (e *epoch) interrupted(err error) bool {
	if errors.Is(err, context.Canceled) && e.lifetime.Err() != nil {
		err = context.Cause(e.lifetime)
	}
	if e.err = cmp.Or(e.err, err); e.lifetime.Err() == nil {
		if err == nil {
			return false
		}
		e.work.Revoke()
	}
	_ = e.work.AwaitFamily(forever) // only a context can make it fail
	return true
}

// A metFault is the text of a failure or a revoke that a call of the program has met.
type metFault string

func (f metFault) Error() string { return string(f) }
func (metFault) Unwrap() error   { return ft.ErrRevoked }

// core_loop_interrupted is first told of a fault, unless that is nil. Any thread may call it.
//
//export core_loop_interrupted
func core_loop_interrupted(fault *C.char) C.bool {
	enter()
	defer leave()
	if running == nil || running.epoch == nil {
		return false
	}
	var err error
	if fault != nil {
		err = metFault(C.GoString(fault))
	}
	return C.bool(running.epoch.interrupted(err))
}

// inEpoch makes one of the checkpoint's calls, which take the lock themselves, and reports its success.
func inEpoch(name string, call func(e *epoch) error) C.bool {
	e := running.epoch
	err := call(e)
	if err == nil {
		return true
	}
	enter()
	defer leave()
	e.interrupted(fmt.Errorf("%s: %w", name, unlabeled(err)))
	return false
}

// unlabeled drops Go's name for the call, and the epoch's for this rank. The front gives its own.
func unlabeled(err error) error {
	if labeled, ok := errors.AsType[*ft.Error](err); ok {
		return labeled.Err
	}
	return err
}
