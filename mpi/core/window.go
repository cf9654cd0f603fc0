//go:build linux

package main

// #include "core.h"
import "C"

import (
	"cmp"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/osc"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

type window struct {
	*comm.Window
	comm int32 // the front's name for its private communicator
	// base is what the front's offsets exceed the engine's by.
	base int
}

var windows table[window]

func windowOf(id C.int) window { return *windows.at(int32(id)) }

//export core_win_new
func core_win_new(parent C.int, d *C.struct_core_window) C.int {
	enter()
	defer leave()
	exposed, base := datatype.Bytes(memory(uintptr(d.address), int(d.bytes))), 0
	if d.dynamic {
		exposed, base = osc.AddressSpace(), osc.FirstAddress
	}
	w, err := commOf(parent).NewUntypedWindow(forever, exposed, osc.Untyped{Reductions: allReductions(d.kernels), Dynamic: bool(d.dynamic)})
	if err == nil {
		d.comm = publish(w.Comm).id
		d.id = C.int(windows.add(window{w, int32(d.comm), base}))
	}
	return code(err)
}

const (
	accessEpochs = osc.Locked | osc.LockedAll | osc.Started
	anyEpoch     = accessEpochs | osc.Posted
)

//export core_win_sync
func core_win_sync(id, call, rank C.int) C.int {
	enter()
	defer leave()
	w := windowOf(id)
	switch target := int(rank); call {
	case C.CORE_LOCK_SHARED, C.CORE_LOCK_EXCLUSIVE, C.CORE_LOCK_ASSUMED:
		return code(w.lock(call, target))
	case C.CORE_SYNC:
		// A program may be spinning on its own memory, for a write that this rank has to serve.
		engine.Poll()
		return C.CORE_OK
	default:
		return code(cmp.Or(w.complete(call, target), w.Refused()))
	}
}

func (w window) lock(call C.int, target int) error {
	if target == p2p.ProcNull {
		return w.Usable()
	}
	switch err := w.Forbid(accessEpochs, target); {
	case err != nil:
		return err
	case call == C.CORE_LOCK_ASSUMED:
		return w.AssumeLock(target)
	case target == osc.Everyone:
		return w.LockAll(forever)
	case call == C.CORE_LOCK_SHARED:
		return w.Lock(forever, target, osc.Shared)
	}
	return w.Lock(forever, target, osc.Exclusive)
}

// complete makes one of the calls that complete operations.
func (w window) complete(call C.int, target int) error {
	switch call {
	case C.CORE_FENCE, C.CORE_LAST_FENCE:
		return w.fence(call)
	case C.CORE_COMPLETE:
		return w.Complete(forever)
	case C.CORE_WAIT:
		return w.Wait(forever)
	case C.CORE_UNLOCK:
		if target == osc.Everyone {
			return w.UnlockAll(forever)
		}
		return w.Unlock(forever, target)
	}
	switch err := w.RequireLock(target); {
	case err != nil:
		return err
	case call == C.CORE_FLUSH && target == osc.Everyone:
		return w.FlushAll(forever)
	case call == C.CORE_FLUSH:
		return w.Flush(forever, target)
	case target == osc.Everyone:
		return w.FlushLocalAll(forever)
	}
	return w.FlushLocal(forever, target)
}

func (w window) fence(call C.int) error {
	switch err := w.Forbid(anyEpoch, osc.Everyone); {
	case err != nil:
		return err
	case call == C.CORE_LAST_FENCE:
		return w.LastFence(forever)
	}
	return w.Fence(forever)
}

// core_win_open is MPI_Win_post or MPI_Win_start.
//
//export core_win_open
func core_win_open(id C.int, post C.bool, members *C.int, n C.int) C.int {
	ranks := memberList(members, n)
	enter()
	defer leave()
	w := windowOf(id)
	for i, member := range ranks {
		var found bool
		if ranks[i], found = w.Comm.RankOf(member); !found {
			return code(fault.Invalid("rank %d of the group is not in the window", i))
		}
	}
	if post {
		return code(w.Post(ranks))
	}
	if err := w.Forbid(accessEpochs, osc.Everyone); err != nil {
		return code(err)
	}
	return code(w.Start(forever, ranks))
}

//export core_win_test
func core_win_test(id C.int, over *C.bool) C.int {
	enter()
	defer leave()
	done, err := windowOf(id).Test()
	*over = C.bool(done)
	return code(err)
}

// core_win_check_free refuses a window that has an epoch open, unless a failure or a revoke may be why.
//
//export core_win_check_free
func core_win_check_free(id C.int) C.int {
	enter()
	defer leave()
	if w := windowOf(id); !w.Comm.Revoked() && len(w.Comm.Failures()) == 0 {
		return code(w.Forbid(anyEpoch|osc.UsedFence, osc.Everyone))
	}
	return C.CORE_OK
}

//export core_win_free
func core_win_free(id C.int) C.int {
	enter()
	defer leave()
	w := windowOf(id)
	var err error
	if !w.Freed() { // as it is by the end of the epoch of recovery that made it
		err = w.Free(forever)
	}
	windows.remove(int32(id))
	comms.remove(w.comm)
	return code(err)
}

//export core_win_linger
func core_win_linger(id C.int) {
	enter()
	defer leave()
	if w := windowOf(id); !w.Freed() {
		w.Linger(forever)
	}
}
