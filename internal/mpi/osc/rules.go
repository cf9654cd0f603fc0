package osc

import (
	"cmp"
	"context"

	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// MPI lets fewer epochs overlap than a Window does, and lets a program promise some things about them. The checks here
// change nothing, so a call that they refuse can be made again.

// Everyone stands for all the targets.
const Everyone = p2p.AnySource

// Epoch is a set of kinds of epoch.
type Epoch uint8

// The kinds.
const (
	Locked Epoch = 1 << iota
	LockedAll
	Started
	Posted
	// UsedFence is an epoch of Fence that has an operation.
	UsedFence
)

func (w *Window) holdsLock(target int) bool {
	if target != Everyone {
		return len(w.peer(target).holds) > 0
	}
	for _, p := range w.peers {
		if len(p.holds) > 0 {
			return true
		}
	}
	return false
}

// Forbid returns an error if an epoch of some kinds is open. Of the locks, only those on the target count.
func (w *Window) Forbid(kinds Epoch, target int) error {
	var why string
	switch {
	case kinds&Locked != 0 && w.holdsLock(target):
		why = "this rank still holds a lock"
	case kinds&LockedAll != 0 && len(w.lockedAll) > 0:
		why = "this rank still holds a lock on all ranks"
	case kinds&Started != 0 && w.started != nil:
		why = "the epoch of Start has not ended"
	case kinds&Posted != 0 && w.posted != nil:
		why = "the epoch of Post has not ended"
	case kinds&UsedFence != 0 && w.fenceUsed:
		why = "the operations since the last Fence need another to complete them"
	default:
		return nil
	}
	return w.misuse(-1, epochErr("%s", why))
}

// IsLocked reports that this rank has locked a target, or with Everyone any.
func (w *Window) IsLocked(target int) bool { return len(w.lockedAll) > 0 || w.holdsLock(target) }

// RequireLock returns an error unless IsLocked holds.
func (w *Window) RequireLock(target int) error {
	if target == p2p.ProcNull || w.IsLocked(target) {
		return nil
	}
	return w.misuse(target, epochErr("the call needs an epoch of Lock or LockAll"))
}

// LastFence is a Fence that opens no epoch.
func (w *Window) LastFence(ctx context.Context) error {
	return cmp.Or(w.Fence(ctx), w.leaveFence())
}

// AssumeLock opens the epoch of Lock, or with Everyone that of LockAll, and takes no lock: the program has promised
// that no other conflicts.
func (w *Window) AssumeLock(target int) error {
	if err := cmp.Or(w.beginErr(), w.syncErr(), w.leaveFence()); err != nil {
		return err
	}
	switch {
	case target == Everyone:
		w.openLockAll(nil)
	case w.context.Failed(target):
		return w.failureOf(target)
	default:
		p := w.peer(target)
		p.holds = append(p.holds, 0) // which no request has
	}
	return nil
}

// Linger is for a window that is not freed before the job's Close. It gives up this rank's locks, and waits until
// the other ranks linger too, or free the window, or one has failed. Unlike Free it then revokes nothing.
func (w *Window) Linger(ctx context.Context) {
	// Nobody is left to hear of an error.
	for len(w.lockedAll) > 0 {
		_ = w.UnlockAll(ctx)
	}
	for _, rank := range w.ranks(func(p *peer) bool { return len(p.holds) > 0 }) {
		for w.holdsLock(rank) {
			_ = w.Unlock(ctx, rank)
		}
	}
	_ = w.collective(ctx, coll.FreeWindow, "Finalize, with a window that is not freed")
}
