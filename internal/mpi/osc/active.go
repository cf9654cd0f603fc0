package osc

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// epochs are those that this rank has open, apart from its locks on single targets.
type epochs struct {
	// fenced is set from a Fence until another kind of epoch begins, and fenceUsed once it has an operation.
	fenced, fenceUsed bool
	// started and posted are the targets of Start and the origins of Post, or nil.
	started, posted []int
	lockedAll       []map[int]uint64 // the ids of each LockAll's locks
	lockedAllSince  uint64           // the last id before the oldest of them
}

// ErrEpoch is the fault.ErrInvalid of a call that needs another epoch than it has.
var ErrEpoch = fmt.Errorf("%w", fault.ErrInvalid)

func epochErr(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrEpoch, fmt.Sprintf(format, args...))
}

func errNoEpoch(target int) error {
	return epochErr("no epoch gives access to rank %d: call Fence, Start, Lock or LockAll first", target)
}

func (w *Window) mayAccess(p *peer) bool {
	if w.fenced || len(p.holds) > 0 || len(w.lockedAll) > 0 {
		return true
	}
	_, started := slices.BinarySearch(w.started, p.rank)
	return started
}

func (w *Window) leaveFence() error {
	if w.fenceUsed {
		return epochErr("the operations since the last Fence need another to complete them")
	}
	if w.fenced {
		w.fenced = false
		w.unsettleAll()
	}
	return nil
}

// collective completes every operation of every rank.
func (w *Window) collective(ctx context.Context, kind coll.Kind, name string) error {
	defer w.awaitApplied(ctx)
	call := coll.Call{Kind: kind, Name: name}
	err := w.flushTargets(ctx, w.ranks(func(p *peer) bool { return p.issued > p.flushed }), justFlush)
	switch holding := w.ranks(func(p *peer) bool { return len(p.holds) > 0 }); {
	case err != nil:
		if err == ctx.Err() { //nolint:errorlint // the very value
			w.host.Revoke()
		}
		return err
	case holding != nil || len(w.lockedAll) > 0:
		call.Err = fault.Invalid("this rank still holds a lock")
	case w.started != nil || w.posted != nil:
		call.Err = fault.Invalid("this rank has an epoch of Start or Post open")
	}
	if err := w.collectiveErr(); err != nil {
		return err
	}
	_, err = w.host.Collective(&call).Finish(ctx)
	return err
}

// Fence ends one epoch of all the ranks, and begins the next.
func (w *Window) Fence(ctx context.Context) error {
	err := w.collective(ctx, coll.Fence, "Fence")
	w.fenced, w.fenceUsed = true, false
	return err
}

func (w *Window) collectiveErr() error { return cmp.Or(w.Usable(), w.context.Gate(p2p.Collective)) }

// activeEpochErr says why an epoch of Start or Post cannot succeed, or returns nil. Like a collective these
// stop at any rank's failure, because a live rank that has seen an error may never make the call that is waited
// for. They have no reprieve, in which a notice that never came would be taken as given.
func (w *Window) activeEpochErr() error {
	err := w.syncErr()
	if failures := w.context.Failures(); err == nil && len(failures) > 0 {
		return fault.ProcFailed(failures...)
	}
	return err
}

// group checks the ranks of an epoch that is about to open.
func (w *Window) group(role string, ranks, open []int) ([]int, error) {
	if open != nil {
		return nil, w.misuse(-1, epochErr("the last such epoch has not ended"))
	}
	group := append([]int{}, ranks...)
	slices.Sort(group)
	for i, rank := range group {
		if err := w.checkRank(role, rank); err != nil {
			return nil, err
		}
		if i > 0 && rank == group[i-1] {
			return nil, fault.Invalid("%s rank %d is listed twice", role, rank)
		}
	}
	if err := w.beginErr(); err != nil {
		return nil, err
	}
	return group, w.leaveFence()
}

// Post opens this rank's memory to some origins.
func (w *Window) Post(origins []int) error {
	group, err := w.group("origin", origins, w.posted)
	if err = cmp.Or(w.activeEpochErr(), err); err != nil {
		return err
	}
	w.posted = group
	for _, rank := range group {
		w.request(w.peer(rank), &message{kind: post})
	}
	return nil
}

// Start waits for the targets' Post.
func (w *Window) Start(ctx context.Context, targets []int) error {
	group, err := w.group("target", targets, w.started)
	if err = cmp.Or(w.activeEpochErr(), err); err != nil {
		return err
	}
	for _, rank := range group {
		w.requestRegion(w.peer(rank))
	}
	if err := w.collect(ctx, group, func(p *peer) *int { return &p.posts }); err != nil {
		return err
	}
	w.started = group
	return nil
}

// collect waits for one notice from each rank, and uses them up. After a failure it never succeeds
// again, because a notice may then be left over from an epoch that this rank gave up.
func (w *Window) collect(ctx context.Context, ranks []int, notices func(*peer) *int) error {
	err := w.await(ctx, &w.changed, w.activeEpochErr, ranks, func(p *peer) bool { return *notices(p) == 0 })
	if err = cmp.Or(w.activeEpochErr(), err); err != nil {
		return err
	}
	for _, rank := range ranks {
		*notices(w.peer(rank))--
	}
	return nil
}

// Complete ends the epoch of Start.
func (w *Window) Complete(ctx context.Context) error {
	targets := w.started
	if w.started = nil; targets == nil {
		return cmp.Or(w.activeEpochErr(), epochErr("this rank has not called Start"))
	}
	w.unsettleAll()
	return w.flushTargets(ctx, targets, func(*peer) message { return message{kind: complete} })
}

// Wait ends the epoch of Post, unless ctx ends first.
func (w *Window) Wait(ctx context.Context) error {
	if w.posted == nil {
		return cmp.Or(w.activeEpochErr(), epochErr("this rank has not called Post"))
	}
	err := w.collect(ctx, w.posted, func(p *peer) *int { return &p.completes })
	if err == nil || err != ctx.Err() { //nolint:errorlint // the very value
		w.posted = nil
	}
	w.awaitApplied(ctx)
	return err
}

// Test is a Wait that reports false instead of blocking.
func (w *Window) Test() (bool, error) {
	w.e.Poll()
	for _, rank := range w.posted {
		if w.peer(rank).completes == 0 && !w.hasDeparted(rank) && w.activeEpochErr() == nil {
			return false, nil
		}
	}
	err := w.Wait(context.Background())
	return err == nil, err
}
