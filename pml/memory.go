package pml

import (
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// What follows is wiring.Memory.

// grants numbers the grants of access that this process has made.
var grants atomic.Uint64

// Share describes memory that a member can map, and says whether it may write there too. The member needs
// the region's Ticket as well.
func (e control) Share(member int, memory []byte) (region wire.Region, mapped, writable bool) {
	if r := e.peer(member).directRail(); r != nil && r.Sharer != nil && len(memory) > 0 {
		region, writable = r.direct.Expose(memory, true)
		wire.SetTicket(&region, wire.FirstGrant+grants.Add(1))
		r.Sharer.Grant(wire.Ticket(&region))
	}
	return region, wire.IsMapped(&region), writable
}

// Recall ends the access that Share gave with a Ticket. It reports false while the member may still be writing.
func (e control) Recall(member int, ticket uint64) bool {
	p := e.peer(member)
	quiet := p.sealing == 0
	for _, r := range p.rails.All {
		quiet = (r.Sharer == nil || r.Sharer.Recall(ticket)) && quiet
	}
	return quiet
}

// Access reads or writes what a member has shared, at once. It reports false unless all of it moved.
func (e control) Access(member int, write bool, data []byte, region *wire.Region, offset int) bool {
	r := e.peer(member).grantedRail(wire.Ticket(region))
	if r == nil {
		return false
	}
	var n int
	var err error
	protocol, counters := cost.Get, &e.counters.received
	if write {
		protocol, counters = cost.Put, &e.counters.sent
		n, err = r.direct.Put(data, *region, offset)
	} else {
		n, err = r.direct.Get(data, *region, offset)
	}
	r.traffic.countDirect(protocol, n)
	counters[protocol].count(n)
	return err == nil && n == len(data)
}

// grantedRail finds the link of a grant. An only link is not asked, as its Put and Get check the grant anyway.
func (p *peer) grantedRail(grant uint64) *rail {
	for _, r := range p.rails.All {
		if r.Sharer != nil && r.direct != nil && !r.IsBroken() && (len(p.rails.All) == 1 || r.Sharer.Holds(grant)) {
			return r
		}
	}
	return nil
}

// WhenSealed calls act once a member that is gone can no longer be writing to this one's memory.
func (e control) WhenSealed(member int, act func()) {
	if e.peer(member).sealed {
		act()
		return
	}
	// Only a peer that was caught in the middle of a write keeps us waiting, and not for long.
	e.after(time.Millisecond, func() { e.WhenSealed(member, act) })
}

// Uses reports whether an active send or receive has its buffer in memory.
func (e control) Uses(memory []byte) bool {
	for _, c := range e.contexts {
		for r := range c.requests() {
			if r.buffer.Touches(memory) {
				return true
			}
		}
	}
	return false
}

// Forget tells the peers that a shared segment has been freed.
func (e control) Forget(segment uint64) {
	for _, p := range e.peers {
		if p != nil && p.directRail() != nil {
			p.control(wire.Control{Kind: wire.KindForget, ID: segment}, nil)
		}
	}
}
