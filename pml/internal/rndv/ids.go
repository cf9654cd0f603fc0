package rndv

import "github.com/muster-ft/muster/internal/base/wire"

// IDs numbers the transfers to one peer. Where the link has a wire.Referee, an id also stands for one of its
// tickets, which no other transfer may hold at the same time.
type IDs struct {
	// Next is the least id that has not been used.
	Next    uint64
	taken   [wire.Tickets]bool
	tickets int
}

// Take returns a new id, and the strongest guard available. A send that nobody can cancel needs no consent.
func (ids *IDs) Take(hasReferee, cancelable bool) (id uint64, guard wire.Guard) {
	switch {
	case hasReferee && ids.tickets < wire.Tickets:
		for ids.taken[ids.Next%wire.Tickets] {
			ids.Next++
		}
		ids.taken[ids.Next%wire.Tickets] = true
		ids.tickets++
		guard = wire.ByTicket
	case cancelable:
		guard = wire.ByConsent
	}
	ids.Next++
	return ids.Next - 1, guard
}

// Free gives back what Take returned.
func (ids *IDs) Free(id uint64, guard wire.Guard) {
	if guard == wire.ByTicket {
		ids.taken[id%wire.Tickets] = false
		ids.tickets--
	}
}

// Tickets returns how many are held.
func (ids *IDs) Tickets() int { return ids.tickets }
