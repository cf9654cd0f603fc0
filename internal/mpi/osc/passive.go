package osc

import (
	"cmp"
	"context"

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
	target   *peer
	id, code uint64
	unsent   *unsent
	answered bool
	signal   pml.Signal
}

func (w *Window) acquire(ctx context.Context, p *peer, mode Mode) (id uint64, err error) {
	c := w.askForLock(p, lock, mode)
	if err = w.awaitLock(ctx, c); err == nil && c.code != 0 {
		// The answer brought the verdict with it.
		err = &fault.Failed{Class: fault.ErrOwnerDied, Failures: w.failuresOf(int(c.code - 1))}
	}
	return c.id, err
}

func (w *Window) askForLock(p *peer, k kind, mode Mode) *lockRequest {
	m := message{kind: k, code: uint64(mode)}
	w.requestRegion(p)
	c := &lockRequest{target: p, unsent: w.request(p, &m)}
	c.id, p.asking[m.id] = m.id, c
	return c
}

// awaitLock returns nil once a live target has answered. After an error nothing is held.
func (w *Window) awaitLock(ctx context.Context, c *lockRequest) error {
	p := c.target
	err := w.await(ctx, &c.signal, w.syncErr, []int{p.rank}, func(*peer) bool { return !c.answered })
	if err = cmp.Or(w.syncErr(), err); err != nil {
		w.abandonLock(c)
		return err
	}
	delete(p.asking, c.id)
	if w.context.Failed(p.rank) {
		return w.failureOf(p.rank)
	}
	return nil
}

// abandonLock takes back a request, wherever it has got to.
func (w *Window) abandonLock(c *lockRequest) {
	p := c.target
	delete(p.asking, c.id)
	if p.backlog.contains(c.unsent) {
		w.dequeue(p, c.unsent)
	} else {
		w.withdraw(p, c.id)
	}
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
		return w.misuse(target, epochErr("this rank holds no lock on rank %d", target))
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
