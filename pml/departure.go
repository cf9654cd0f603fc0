package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A member in Close has departed: it sends nothing new, but it has not failed. It is convicted, as
// having left, only by a rank that would otherwise wait for it for ever.

// BeginClose refuses new operations and ends the receives that have not matched. Sends go on.
func (e control) BeginClose() {
	e.closing = true
	for _, c := range e.contexts {
		for r := range c.requests() {
			if r.state == posted {
				r.abort(fault.ErrClosed)
			}
		}
		c.dropMessages(func(m *Message) bool { return !c.keeps(m) })
		e.Fire(&c.changed)
	}
}

// Depart refuses the offers that will now never match. It comes after BeginClose, once this
// member's messages have arrived, because a refusal may get it convicted.
func (e control) Depart() {
	e.departed = true
	for _, c := range e.contexts {
		c.dropMessages(func(m *Message) bool {
			m.answer(wire.Refused, 0)
			return true
		})
	}
	// What is left was claimed by a probe, or is being received.
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		for _, m := range p.offers {
			if m.taker == nil {
				m.answer(wire.Refused, 0)
			}
		}
	}
}

// Departed notes that a member has sent its last message.
func (e control) Departed(member int) {
	e.peer(member).departed = true
	e.reviewNeeds()
}

// reviewNeeds follows a departure or a verdict, either of which can leave a receive with no sender.
func (e *Engine) reviewNeeds() {
	var needed []Request
	for _, c := range e.contexts {
		for r := range c.requests() {
			if r.state == posted && r.needed() {
				needed = append(needed, r.handle())
			}
		}
		e.Fire(&c.changed)
	}
	e.Fire(&e.departures)
	for _, h := range needed {
		if !h.spent() {
			h.r.need()
		}
	}
}

// hopeless reports that no message can still come from source, which may be AnySource. Otherwise it
// makes sure of a link to a member that could send one, so as to hear when it departs.
func (c *Context) hopeless(source int) bool {
	if c.doubt != nil {
		c.doubt.note(source)
	}
	if source != p2p.AnySource {
		p := c.e.peer(c.members[source])
		if !p.connected {
			c.e.want(p.id)
		}
		return p.departed
	}
	for n := len(c.members); c.goneAhead < n-1; c.goneAhead++ {
		p := c.e.peer(c.members[(c.rank+c.goneAhead+1)%n])
		if !p.departed && p.cause == 0 {
			if !p.connected {
				c.e.want(p.id)
			}
			return false
		}
	}
	return len(c.members) > 1
}

// HasDeparted reports that a rank is in Close, and makes sure of hearing when it is.
func (c *Context) HasDeparted(rank int) bool { return c.hopeless(rank) && !c.Failed(rank) }

// GiveUp convicts a departed rank that this one cannot do without or, for AnySource, all the others.
func (c *Context) GiveUp(source int) {
	for rank, member := range c.members {
		if rank != c.rank && (source == p2p.AnySource || source == rank) {
			c.e.convict(fault.Verdict{Member: member, Cause: fault.Left}, fault.Witnessed)
		}
	}
}

// needed reports that somebody depends on the request now. A wait that has timed out does not count.
func (r *request) needed() bool { return r.Listener != nil || r.waiting > 0 || r.signal.done != nil }

// need ends a request that somebody depends on, if it can never match.
func (r *request) need() {
	if !r.watch() {
		return
	}
	h := r.handle()
	r.c.GiveUp(r.Rank)
	if !h.spent() && r.state == posted {
		r.abort(fault.ProcFailed(r.c.failures...))
	}
}

// watch reports whether the request is a receive that can never match. A pending wildcard is not:
// its caller hears of the failure first.
func (r *request) watch() bool {
	return r.state == posted && r.c.hopeless(r.Rank) && !r.pending()
}

// allHopeless reports that none of some requests can finish without a conviction.
func (e *Engine) allHopeless(n int, at func(int) Request) bool {
	for i := range n {
		if h := at(i); !h.spent() && !h.r.watch() {
			return false
		}
	}
	return true
}

// vigil is a run of polls for a source that can send nothing more.
type vigil struct {
	since  time.Duration
	queued int // unexpected messages at its start
}

// persists reports whether polls for a hopeless source have become a wait, which has to end. One look
// at a departed member proves nothing, and neither do looks between which messages are still received.
func (c *Context) persists(source int) bool {
	const patience = 100 * time.Millisecond
	if c.deserted() {
		return true
	}
	now, queued := c.e.now(), c.unexpected[p2p.User].Len()
	if v, ok := c.vigils[source]; ok && queued >= v.queued {
		return now-v.since > patience
	}
	if c.vigils == nil {
		c.vigils = map[int]vigil{}
	}
	c.vigils[source] = vigil{now, queued}
	return false
}

// deserted reports that there were other members, and that all have failed.
func (c *Context) deserted() bool { return len(c.failures) > 0 && len(c.failures) == len(c.members)-1 }
