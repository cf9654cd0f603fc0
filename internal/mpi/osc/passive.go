package osc

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// Lock waits for a lock on a target.
func (w *Window) Lock(ctx context.Context, target int, mode Mode) error {
	if target == p2p.ProcNull {
		return w.Usable()
	}
	if err := cmp.Or(w.checkRank("target", target), w.beginErr(), w.syncErr()); err != nil {
		return err
	}
	if err := w.leaveFence(); err != nil {
		return err
	}
	p := w.peer(target)
	id, err := w.acquire(ctx, p, mode)
	if err == nil {
		p.holds = append(p.holds, id)
	}
	return err
}

// lockRequest waits for its answer. It has its own signal, or every grant would wake all that wait.
type lockRequest struct {
	code     uint64
	answered bool
	signal   pml.Signal
}

func (w *Window) acquire(ctx context.Context, p *peer, mode Mode) (id uint64, err error) {
	m, c := message{kind: lock, code: uint64(mode)}, &lockRequest{}
	w.requestRegion(p)
	unsent := w.request(p, &m)
	p.asking[m.id] = c
	err = w.await(ctx, &c.signal, w.syncErr, []int{p.rank}, func(*peer) bool { return !c.answered })
	delete(p.asking, m.id)
	switch err = cmp.Or(w.syncErr(), err); {
	case err != nil && p.backlog.contains(unsent):
		w.dequeue(p, unsent)
	case err != nil:
		w.withdraw(p, m.id)
	case w.context.Failed(p.rank):
		err = w.failureOf(p.rank)
	case c.code != 0:
		// The answer brought the verdict with it.
		err = &fault.Failed{Class: fault.ErrOwnerDied, Failures: w.failuresOf(int(c.code - 1))}
	}
	return m.id, err
}

func (w *Window) withdraw(p *peer, id uint64) { w.request(p, &message{kind: withdraw, code: id}) }

// Unlock completes this rank's operations on a target, and gives up one of its locks there.
func (w *Window) Unlock(ctx context.Context, target int) error {
	if target == p2p.ProcNull {
		return w.Usable()
	}
	if err := w.checkRank("target", target); err != nil {
		return err
	}
	p := w.peer(target)
	if len(p.holds) == 0 {
		return w.misuse(target, fault.Invalid("this rank holds no lock on rank %d", target))
	}
	id := p.holds[len(p.holds)-1]
	p.holds = p.holds[:len(p.holds)-1]
	p.flushesOften = false
	w.unsettle(target)
	return w.flushTargets(ctx, []int{target}, func(*peer) message { return message{kind: unlock, code: id} })
}

// misuse prefers the failure or revoke that is likely to be why an epoch was never opened.
func (w *Window) misuse(target int, err error) error {
	if target >= 0 && w.context.Failed(target) {
		err = w.failureOf(target)
	}
	return cmp.Or(w.syncErr(), err)
}

// LockAll takes a shared lock on every live rank. It goes in rank order, so that it cannot deadlock
// with others that do.
func (w *Window) LockAll(ctx context.Context) error {
	if err := cmp.Or(w.beginErr(), w.syncErr(), w.leaveFence()); err != nil {
		return err
	}
	ids := map[int]uint64{}
	for rank := range w.extents {
		switch id, err := w.acquire(ctx, w.peer(rank), Shared); {
		case err == nil:
			ids[rank] = id
		case !errors.Is(err, fault.ErrProcFailed) || !w.context.Failed(rank):
			for rank, id := range ids {
				w.withdraw(w.peer(rank), id)
			}
			return err
		}
	}
	if len(w.lockedAll) == 0 {
		w.lockedAllSince = w.nextID
	}
	w.lockedAll = append(w.lockedAll, ids)
	return nil
}

// UnlockAll undoes a LockAll. A dead rank is an error only if an operation on it was lost.
func (w *Window) UnlockAll(ctx context.Context) error {
	if len(w.lockedAll) == 0 {
		return w.misuse(-1, fault.Invalid("this rank has not called LockAll"))
	}
	ids := w.lockedAll[0]
	w.lockedAll = w.lockedAll[1:]
	w.unsettleAll()
	return w.flushTargets(ctx, w.ranks(func(p *peer) bool {
		return p.issued > max(p.flushed, w.lockedAllSince) || ids[p.rank] != 0 && !w.context.Failed(p.rank)
	}), func(p *peer) message {
		p.flushesOften = false
		return message{kind: unlock, code: ids[p.rank]}
	})
}

// Flush completes this rank's operations on a target.
func (w *Window) Flush(ctx context.Context, target int) error {
	if target == p2p.ProcNull {
		return w.Usable()
	}
	if err := w.checkRank("target", target); err != nil {
		return err
	}
	p := w.peer(target)
	switch p.flushesOften = true; {
	case !w.mayAccess(p):
		return w.misuse(target, errNoEpoch(target))
	case w.context.Failed(target):
	case p.issued <= p.flushed:
		return w.syncErr()
	case p.issued <= p.acking:
		return w.awaitAcks(ctx, []int{target}, p.issued-1, p.issued, w.syncErr())
	}
	return w.flushTargets(ctx, []int{target}, justFlush)
}

func justFlush(*peer) message { return message{kind: flush} }
