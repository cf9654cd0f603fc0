package pml

import (
	"context"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml/internal/match"
)

// collectives is what a context needs to detect that its ranks have called different collectives.
type collectives struct {
	observer wiring.Collectives // nil until Observe

	// nextCollective is the tag of the oldest collective that may still receive.
	nextCollective uint32
	signature      uint32 // of that collective, if it is waiting
	expecting      bool

	auditor  *time.Timer
	auditing bool   // the timer runs
	audited  uint32 // nextCollective when it was set
}

// auditEvery is how long a collective waits before it checks that its partners are in the same one.
const auditEvery = 500 * time.Millisecond

// Observe implements wiring.Work.
func (e control) Observe(id uint64, o wiring.Collectives) wiring.Shortcut {
	c := e.contexts[id]
	c.observer = o
	return shortcut{c}
}

// interruptCollectives tells the observer of a failure. A collective that is computing has no request to fail, and
// would not hear of it otherwise.
func (c *Context) interruptCollectives(cause error) {
	if c.observer != nil && c.expecting {
		c.e.later(func() { c.observer.Interrupted(cause) })
	}
}

// AwaitCondition waits for a condition, and reports false if ctx or the request ends first.
func (h Request) AwaitCondition(ctx context.Context, holds func() bool) bool {
	r := h.r
	r.waiting++
	_ = r.e.await(ctx, r.focus(), func() bool { return holds() || h.ready() }, []*Signal{&r.signal}) // Finish reports it
	r.waiting--
	return holds()
}

// Wake has AwaitCondition look again.
func (h Request) Wake() { h.r.e.Fire(&h.r.signal) }

// mismatched reports a message that belongs to no collective here.
func (c *Context) mismatched(envelope wire.Envelope) {
	if c.observer != nil {
		c.observer.Contradicted(int(envelope.Tag), int(envelope.Source), envelope.Meta)
	}
	c.e.cfg.Owner.Mismatched(c.id)
}

// CollectivesDone says that the collectives with tags before next have finished here. A message
// that is left over from one shows that the ranks were not in the same collective.
func (c *Context) CollectivesDone(next uint32) {
	c.nextCollective, c.expecting = next, false
	for m := range c.unexpected[p2p.Collective].All() {
		c.checkCollective(m)
		break
	}
}

// ExpectCollective gives the Meta of the oldest unfinished collective. Ranks that disagree on it
// may each be waiting to send, so that no receive ever sees the difference.
func (c *Context) ExpectCollective(signature uint32) {
	c.signature, c.expecting = signature, true
	if m := c.unexpected[p2p.Collective].Find(match.Key{Source: match.Any, Tag: int32(c.nextCollective)}); m != nil {
		c.checkCollective(m)
	}
	if !c.auditing {
		c.scheduleAudit()
	}
}

// isOver reports that the collective with this tag has finished here. Tags have 31 bits, and wrap.
func (c *Context) isOver(tag uint32) bool { return int32((tag-c.nextCollective)<<1) < 0 }

func (c *Context) contradicts(envelope *wire.Envelope) bool {
	return c.expecting && envelope.Tag == c.nextCollective && envelope.Meta != c.signature
}

func (c *Context) checkCollective(m *Message) {
	if c.members != nil && (c.isOver(m.envelope.Tag) || c.contradicts(&m.envelope)) {
		envelope := m.envelope
		c.e.later(func() { c.mismatched(envelope) })
	}
}

func (c *Context) scheduleAudit() {
	c.auditing, c.audited = true, c.nextCollective
	if c.auditor == nil {
		c.auditor = time.AfterFunc(auditEvery, c.audit)
	} else {
		c.auditor.Reset(auditEvery)
	}
}

func (c *Context) stopAudit() {
	if c.auditor != nil {
		c.auditor.Stop()
	}
}

// audit finds ranks that are in different collectives and each wait to receive, so that no message shows the
// difference. A collective that has not moved for a period sends its signature, as an auditQuery, to a rank that
// it is waiting for. The caller holds no lock.
func (c *Context) audit() {
	c.e.Lock()
	defer c.e.Unlock()
	c.auditing = false
	if !c.expecting || c.checkOp(p2p.Collective) != nil {
		return
	}
	if c.audited == c.nextCollective {
		for m := range c.unexpected[p2p.Collective].All() {
			c.checkCollective(m)
		}
		for r := range c.posted[p2p.Collective].All() {
			if uint32(r.Tag) == c.nextCollective {
				c.sendAudit(r.Rank, auditQuery, c.nextCollective)
				break
			}
		}
	}
	c.scheduleAudit()
}

// onAudit handles an auditQuery or an auditReply. A rank replies if it has finished that collective. The reply
// comes after all that it sent there, so a receive that is still posted can never match.
func (c *Context) onAudit(envelope *wire.Envelope) {
	source := int(envelope.Source)
	switch {
	case source >= len(c.members) || c.checkOp(p2p.Collective) != nil:
	case p2p.Space(envelope.Space) == auditReply:
		if c.posted[p2p.Collective].Find(match.Key{Source: int32(source), Tag: int32(envelope.Tag)}) != nil {
			c.e.cfg.Owner.Mismatched(c.id)
		}
	case c.contradicts(envelope):
		c.mismatched(*envelope)
	case c.isOver(envelope.Tag):
		c.sendAudit(source, auditReply, envelope.Tag)
	}
}

// sendAudit sends an empty message, which no metric counts. Without credit it sends nothing, and the next audit
// tries again.
func (c *Context) sendAudit(rank int, space p2p.Space, tag uint32) {
	if p := c.e.peer(c.members[rank]); p.rails.EverConnected() && p.stream.Credit.Covers(0) {
		envelope := wire.Envelope{Context: c.id, Source: uint32(c.rank), Tag: tag, Meta: c.signature, Space: uint8(space)}
		envelope.Encode(&c.e.envelopeHead, wire.KindEager)
		p.stream.Credit.Spend(0)
		p.post(c.e.envelopeHead[:], nil)
	}
}
