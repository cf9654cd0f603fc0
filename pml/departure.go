package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A member in Close has departed: it sends nothing new, but it has not failed. A rank that would otherwise wait
// for it for ever convicts it, with the cause Left, so that the wait ends with an error.

// BeginClose refuses new operations and ends the receives that have not matched, unless the policy keeps them.
// Sends go on.
func (e control) BeginClose() {
	e.closing = true
	for _, c := range e.contexts {
		for r := range c.requests() {
			if r.state == posted && !r.isUsers() || r.state == refused {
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
			m.sendFIN(wire.Refused, 0)
			return true
		})
	}
	// What is left was claimed by a probe, or is being received.
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		for _, m := range p.offers {
			if m.receive == nil {
				m.sendFIN(wire.Refused, 0)
			}
		}
	}
}

// Departed notes that a member has sent its last message.
func (e control) Departed(member int) {
	p := e.peer(member)
	p.departed = true
	for _, id := range p.refusals {
		p.onRefused(id)
	}
	p.refusals = nil
	e.failUnmatchable()
}

// failUnmatchable ends the awaited receives that have no sender left. It runs after a departure or a verdict.
func (e *Engine) failUnmatchable() {
	var awaited []Request
	for _, c := range e.contexts {
		for r := range c.requests() {
			if (r.state == posted || r.state == refused) && r.blocksForGood(false) {
				awaited = append(awaited, r.handle())
			}
		}
		e.Fire(&c.changed)
	}
	e.Fire(&e.departures)
	for _, h := range awaited {
		if !h.spent() {
			h.r.failIfSenderClosed()
		}
	}
}

// sourceClosed reports that no message can still come from source, which may be AnySource. If one can, it sees to
// it that there is a link to a possible sender, because the news of a departure comes over a link.
func (c *Context) sourceClosed(source int) bool {
	if c.sourceWatch != nil {
		c.sourceWatch.note(source)
	}
	if source != p2p.AnySource {
		p := c.e.peer(c.members[source])
		p.expect()
		return p.departed
	}
	for n := len(c.members); c.goneCount < n-1; c.goneCount++ {
		p := c.e.peer(c.members[(c.rank+c.goneCount+1)%n])
		if !p.departed && p.cause == 0 {
			p.expect()
			return false
		}
	}
	return len(c.members) > 1
}

// HasDeparted reports that a rank is in Close. If it is not, the engine connects to it so as to hear when it is.
func (c *Context) HasDeparted(rank int) bool { return c.sourceClosed(rank) && !c.Failed(rank) }

// GiveUp declares a closed rank failed, with the cause Left, because this rank would otherwise wait for it for
// ever. With AnySource it does so for all the other ranks.
func (c *Context) GiveUp(source int) {
	for rank, member := range c.members {
		if rank != c.rank && (source == p2p.AnySource || source == rank) {
			c.e.convict(fault.Verdict{Member: member, Cause: fault.Left}, fault.Witnessed)
		}
	}
}

// hasWaiter reports that a listener, a goroutine or a Done channel is waiting for the request now. A wait that has
// timed out does not count.
func (r *request) hasWaiter() bool { return r.Listener != nil || r.waiting > 0 || r.signal.done != nil }

// failIfSenderClosed ends an awaited receive that can never match, by convicting its senders.
func (r *request) failIfSenderClosed() {
	if !r.canNeverMatch() || !r.blocksForGood(true) {
		return
	}
	h := r.handle()
	r.c.GiveUp(r.Rank)
	if !h.spent() && r.state == posted {
		r.abort(fault.ProcFailed(r.c.failures...))
	}
}

// canNeverMatch reports a posted receive whose possible senders have all departed or failed. A wildcard with an
// unacknowledged failure does not count, since its caller must hear of that failure first. A refused send does.
func (r *request) canNeverMatch() bool {
	return r.state == posted && r.c.sourceClosed(r.Rank) && !r.pending() || r.state == refused
}

// noneCanMatch reports that all the unspent ones among n requests are receives that can never match.
func (e *Engine) noneCanMatch(n int, at func(int) Request) bool {
	for i := range n {
		if h := at(i); !h.spent() && (!h.r.canNeverMatch() || !h.r.blocksForGood(true)) {
			return false
		}
	}
	return true
}

// closedPoll is a run of non-blocking calls (Test, Iprobe) for a source that can send nothing more.
type closedPoll struct {
	since  time.Duration
	queued int // unexpected messages at its start
}

// pollTimedOut reports that the application has polled a closed source for so long that it is in effect waiting
// for it. The first poll only starts the clock, and receiving a queued message starts it again.
func (c *Context) pollTimedOut(source int) bool {
	const timeout = 100 * time.Millisecond
	if c.e.policy.Finalizing {
		return false
	}
	if c.allPeersFailed() {
		return true
	}
	now, queued := c.e.now(), c.unexpected[p2p.User].Len()
	if v, ok := c.closedPolls[source]; ok && queued >= v.queued {
		return now-v.since > timeout
	}
	if c.closedPolls == nil {
		c.closedPolls = map[int]closedPoll{}
	}
	c.closedPolls[source] = closedPoll{now, queued}
	return false
}

// allPeersFailed reports that there were other members, and that all have failed.
func (c *Context) allPeersFailed() bool {
	return len(c.failures) > 0 && len(c.failures) == len(c.members)-1
}
