package osc

import (
	"cmp"
	"context"

	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// An operation is locally complete once its buffers are the user's again. That takes no message of its own.

// watch is a request that waits for the operations up to an id to be locally complete.
type watch struct {
	id      uint64
	request pml.Request
}

// borrows reports whether an operation up to an id has one of the user's buffers.
func (w *Window) borrows(p *peer, upTo uint64) bool {
	if p.hasTransfer(upTo) {
		return true
	}
	return (p.fetches.Len() > 0 && p.fetches.Front().id <= upTo || p.backlog.usesBuffers(upTo)) && w.targetErr(p) == nil
}

// targetErr says why a target will answer no more, or returns nil.
func (w *Window) targetErr(p *peer) error {
	err := w.context.Gate(p2p.User)
	if err == nil && w.context.Failed(p.rank) {
		return w.failureOf(p.rank)
	}
	return err
}

// Watch returns a request for the local completion of the operations so far on a target. If there is nothing to wait
// for it reports false, with the result.
func (w *Window) Watch(target int) (_ pml.Request, pending bool, err error) {
	if target == p2p.ProcNull {
		return pml.Request{}, false, w.Usable()
	}
	p := w.peer(target)
	if !w.borrows(p, p.issued) {
		return pml.Request{}, false, w.giveBack(p, p.issued)
	}
	request := w.context.Orchestrate(&p2p.Op{Name: "a window's operation", Rank: p2p.ProcNull, OnCancel: w.host.Revoke})
	p.watches.Push(watch{p.issued, request})
	w.watches++
	w.convictIfDeparted(p)
	return request, true, nil
}

// review follows whatever may have given a buffer back.
func (w *Window) review(p *peer) {
	for p.watches.Len() > 0 && !w.borrows(p, p.watches.Front().id) {
		w.watches--
		first := p.watches.Pop()
		first.request.Complete(w.giveBack(p, first.id))
	}
}

// giveBack returns the result of the operations up to an id, which borrow nothing, and forgets those that got no answer.
func (w *Window) giveBack(p *peer, upTo uint64) error {
	w.reclaim(p, upTo, false)
	return cmp.Or(w.targetErr(p), w.Refused())
}

// ConvictDepartedTargets deals with a rank that has closed its job while a Watch waits for it.
func (w *Window) ConvictDepartedTargets() {
	if w.watches > 0 {
		for _, p := range w.peers {
			w.convictIfDeparted(p)
		}
	}
}

func (w *Window) convictIfDeparted(p *peer) {
	if p.watches.Len() > 0 && w.hasDeparted(p.rank) {
		w.context.GiveUp(p.rank)
	}
}

// FlushLocal waits for the local completion of this rank's operations on a target.
func (w *Window) FlushLocal(ctx context.Context, target int) error {
	request, pending, err := w.Watch(target)
	if pending {
		_, err = request.Finish(ctx)
	}
	return err
}

// outstanding lists the locked targets whose operations are not known to be complete, or to be lost.
func (w *Window) outstanding() []int {
	return w.ranks(func(p *peer) bool {
		return p.issued > max(p.flushed, p.lost) && (len(p.holds) > 0 || len(w.lockedAll) > 0 && p.issued > w.lockedAllSince)
	})
}

// FlushLocalAll is FlushLocal for every locked target.
func (w *Window) FlushLocalAll(ctx context.Context) error {
	err := w.syncErr()
	for _, rank := range w.outstanding() {
		err = cmp.Or(err, w.FlushLocal(ctx, rank))
	}
	return err
}

// FlushAll is Flush for every locked target. A dead rank is an error only if an operation on it was lost since the last call.
func (w *Window) FlushAll(ctx context.Context) error {
	targets, last := w.outstanding(), w.nextID
	err := w.flushTargets(ctx, targets, justFlush)
	for _, rank := range targets {
		if w.context.Failed(rank) {
			w.peer(rank).lost = last
		}
	}
	return err
}
