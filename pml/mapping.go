package pml

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/wiring"
)

// What follows is the part of wiring.Memory that needs a wire.Mapper.

// Map is for many small accesses to size bytes that a member has shared. The Mapping is nil if there is none.
func (e control) Map(member int, region *wire.Region, size int) wiring.Mapped {
	r := e.peer(member).grantedRail(wire.Ticket(region))
	if r == nil {
		return wiring.Mapped{}
	}
	mapper, ok := r.Sharer.(wire.Mapper)
	if !ok {
		return wiring.Mapped{}
	}
	puts, gets := &e.counters.sent[cost.Put], &e.counters.received[cost.Get]
	return wiring.Mapped{
		Mapping: mapper.Map(region, size),
		Puts:    wiring.Meter{Messages: &puts.messages, Bytes: &puts.bytes, RailBytes: &r.traffic.sent.bytes},
		Gets:    wiring.Meter{Messages: &gets.messages, Bytes: &gets.bytes, RailBytes: &r.traffic.received.bytes},
	}
}

// Admit allows a member's atomic updates of what Share gave it with a Ticket.
func (e control) Admit(member int, ticket uint64) {
	for _, r := range e.peer(member).rails.All {
		if mapper, ok := r.Sharer.(wire.Mapper); ok {
			mapper.Admit(ticket)
		}
	}
}

// Suspend undoes Admit. It reports false while the member may still be in the middle of an update.
func (e control) Suspend(member int, ticket uint64) bool {
	p := e.peer(member)
	quiet := p.sealing == 0
	for _, r := range p.rails.All {
		if mapper, ok := r.Sharer.(wire.Mapper); ok {
			quiet = mapper.Suspend(ticket) && quiet
		}
	}
	return quiet
}
