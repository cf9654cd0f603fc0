package osc

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

// flushTargets sends each target the request that closing returns, and waits until all that was issued to
// them is complete. It reports a target that died first. Whatever it returns, the operations'
// buffers are the user's again.
func (w *Window) flushTargets(ctx context.Context, targets []int, closing func(*peer) message) error {
	err := w.syncErr()
	for _, rank := range targets {
		if p := w.peer(rank); err == nil {
			m := closing(p)
			w.request(p, &m)
		}
	}
	// Requests are numbered in turn, so each target's was the first to get a number above begun.
	return w.awaitAcks(ctx, targets, w.nextID-uint64(len(targets)), w.nextID, err)
}

// awaitAcks waits, unless there is an error already, for each target to ack a request above begun. Then it gives
// back the buffers of the operations up to end.
func (w *Window) awaitAcks(ctx context.Context, targets []int, begun, end uint64, err error) error {
	unanswered := func(p *peer) bool { return p.flushed <= begun }
	if err == nil {
		err = w.await(ctx, &w.changed, w.syncErr, targets, unanswered)
	}
	// With one target that has acked all it was sent, there is nothing to report or to take back.
	if err == nil && len(targets) == 1 {
		if p := w.peer(targets[0]); p.flushed >= end && len(p.transfers) == 0 {
			return nil
		}
	}
	var dead []fault.Failure
	for _, f := range w.context.Failures() {
		if p := w.peers[f.Rank]; p != nil && unanswered(p) && slices.Contains(targets, f.Rank) {
			dead = append(dead, f)
		}
	}
	for _, rank := range targets {
		w.reclaim(w.peer(rank), end, err != nil)
	}
	w.drain(targets, func(p *peer) bool { return p.hasTransfer(end) })
	switch {
	case err != nil || dead == nil:
		return err
	case w.context.Revoked():
		return fault.ErrRevoked
	}
	return fault.ProcFailed(dead...)
}

// reclaim takes back the buffers of the operations up to an id. If the wait for a live target was
// cut short, only a revoke can.
func (w *Window) reclaim(p *peer, end uint64, cutShort bool) {
	lent := p.hasTransfer(end) || p.backlog.usesBuffers(end)
	for p.fetches.Len() > 0 && p.fetches.Front().id <= end {
		p.fetches.Pop()
		lent = true
	}
	if lent && cutShort && !w.context.Failed(p.rank) {
		w.host.Revoke()
	}
}
