package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/cost"
	"github.com/muster-ft/muster/internal/wire"
)

// What follows serves a layer that waits for answers of its own, and reaches memory by itself.

// Changed fires after a failure, a departure, a revoke and the engine's end.
func (c *Context) Changed() *Signal { return &c.changed }

// HasDeparted reports that a rank is in Close, and makes sure of hearing when it is.
func (c *Context) HasDeparted(rank int) bool {
	c.needed = rank
	return c.hopeless(rank) && !c.Failed(rank)
}

// GiveUp convicts a departed rank that this one cannot do without.
func (c *Context) GiveUp(rank int) { c.giveUp(rank) }

// FailureOf returns the error of an operation with a rank that has failed.
func (c *Context) FailureOf(rank int) error { return c.failureOf(rank) }

// Poll makes progress without blocking.
func (e *Engine) Poll() {
	e.flush()
	e.pollOnce()
}

// Share describes memory that a member can map, and says whether it may write there too.
func (e *Engine) Share(member int, memory []byte) (region wire.Region, mapped, writable bool) {
	if r := e.peer(member).directRail(); r != nil && len(memory) > 0 {
		region, writable = r.direct.Expose(memory, true)
	}
	return region, region.Segment != 0, writable
}

// Access reads or writes what a member has shared, at once. It reports false unless all of it moved.
func (e *Engine) Access(member int, write bool, data []byte, region wire.Region, offset int) bool {
	r := e.peer(member).directRail()
	if r == nil {
		return false
	}
	move, protocol, counters := r.direct.Get, cost.Get, &e.counters.received
	if write {
		move, protocol, counters = r.direct.Put, cost.Put, &e.counters.sent
	}
	n, err := move(data, region, offset)
	r.traffic.countDirect(protocol, n)
	counters[protocol].count(n)
	return err == nil && n == len(data)
}

// WhenSealed calls act once a member that is gone can no longer be writing to this one's memory.
func (e *Engine) WhenSealed(member int, act func()) {
	if e.peer(member).sealed {
		act()
		return
	}
	// Only a peer that was caught in the middle of a write keeps us waiting, and not for long.
	time.AfterFunc(time.Millisecond, func() {
		e.Lock()
		defer e.Unlock()
		e.WhenSealed(member, act)
	})
}
