package pml

import (
	"errors"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A rank that dies has often played its whole part in a collective that slower ranks are still in. Where an error would
// end the job, the context is patient: after its first failure, collectives go on for the Reprieve on the messages that
// were sent. What they send to the dead is dropped, and a message that the dead never sent ends the reprieve.

// SetPatient implements wiring.Rules.
func (e control) SetPatient(id uint64, patient bool) {
	if c := e.contexts[id]; c != nil {
		c.impatient = !patient
		if c.impatient {
			c.endReprieve()
		}
	}
}

// beginReprieve follows a context's first failure.
func (c *Context) beginReprieve() {
	if delay := c.e.policy.Reprieve; delay > 0 && !c.impatient {
		c.reprieved = true
		c.e.after(delay, c.endReprieve)
	}
}

func (c *Context) endReprieve() {
	if !c.reprieved {
		return
	}
	c.reprieved = false
	cause := c.spaceErr(p2p.Collective)
	for r := range c.requests() {
		if r.Space == p2p.Collective {
			r.abort(cause)
		}
	}
	c.interruptCollectives(cause)
	c.dropMessages(func(m *Message) bool { return !c.keeps(m) })
}

// One end of a new link can send before the other has taken the link, and what it sends is lost if it dies meanwhile. So
// the messages of collectives wait until the peer has been heard from. The Owner asks it to speak as they connect.

func (p *peer) isUnheard() bool { return p.e.policy.Reprieve > 0 && !p.heard && p.id != p.e.cfg.Member }

func (r *request) sendOnceHeard(p *peer, b datatype.Buffer) {
	r.buffer = b
	r.setState(connecting)
	p.unheard = append(p.unheard, r.handle())
}

// noteHeard follows a frame from a peer that isUnheard.
func (p *peer) noteHeard() {
	p.e.later(func() {
		waiting := p.unheard
		p.heard, p.unheard = true, nil
		for _, h := range waiting {
			if !h.spent() && h.r.state == connecting {
				h.r.startSend(p, h.r.buffer)
			}
		}
	})
}

// excuse returns what the Listener of a failed message of a reprieved collective is told. A rank that has left
// never played its part, so what it did not receive is not excused.
func (r *request) excuse() error {
	left := func(f fault.Failure) bool { return f.Rank == r.Rank && f.Cause == fault.Left }
	if r.isSend && errors.Is(r.err, fault.ErrProcFailed) && !slices.ContainsFunc(r.c.failures, left) {
		return nil
	}
	r.c.endReprieve()
	return r.err
}
