package pml

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml/internal/rndv"
)

// This file has what changes under a wiring.Policy, except the reprieve of collectives.

// maxOverdrawn is the largest message that may be sent beyond the credit.
const maxOverdrawn = 8 << 10

// SetPolicy implements wiring.Rules.
func (e control) SetPolicy(p wiring.Policy) { e.policy = p }

// overdraws reports whether a message that has no credit may be sent eagerly all the same.
func (p *peer) overdraws(size int, op *p2p.Op) bool {
	return p.e.policy.Backlog > 0 && op.Space == p2p.User && size <= min(p.eagerLimit, maxOverdrawn) &&
		p.stream.Credit.Overdraw(size, p.e.policy.Backlog)
}

// isUsers reports a request to which MPI's rules for Finalize apply.
func (r *request) isUsers() bool { return r.e.policy.Finalizing && r.Space == p2p.User }

// blocksForGood reports that, unless a peer ends the request, nothing can end the wait for it. waiting says that
// the caller is about to wait.
func (r *request) blocksForGood(waiting bool) bool {
	switch {
	case !r.isUsers():
		return waiting || r.hasWaiter()
	case r.e.policy.Threads && (!r.withheld || r.Rank == p2p.AnySource):
		return false
	}
	return waiting || r.waiting > 0
}

// waitsInVain reports that a blocking probe can find nothing more.
func (c *Context) waitsInVain(source int) bool {
	return c.sourceClosed(source) && (source != p2p.AnySource || !c.e.policy.Threads)
}

// setAside takes a refused send off its transfer. It stays active, to be canceled, until somebody blocks on it.
func (t *outgoing) setAside() {
	r, e := t.r, t.p.e
	switch action, _ := t.OnFIN(wire.Refused); { // again, since a cancel may have come meanwhile
	case action == rndv.FailCanceled:
		t.end(fault.ErrCanceled)
	case r.Listener != nil || e.closing:
		t.end(fault.ErrClosed)
	default:
		t.detach()
		r.setState(refused)
		e.failUnmatchable()
	}
}

// WhenSettled implements wiring.Rules. Each send ends at the latest when its receiver departs.
func (e control) WhenSettled(act func()) {
	switch {
	case e.err != nil && e.policy.Finalizing:
	case e.policy.Finalizing && e.anyMoving():
		e.onSettled = act
	default:
		act()
	}
}

func (e *Engine) anyMoving() bool {
	for _, c := range e.contexts {
		for r := range c.requests() {
			if r.Space == p2p.User && r.state != posted && r.state != orchestrated {
				return true
			}
		}
	}
	return false
}

// checkSettled follows the end of a request, while WhenSettled waits.
func (e *Engine) checkSettled() {
	act := e.onSettled
	e.onSettled = nil
	e.later(func() { control{e}.WhenSettled(act) })
}
