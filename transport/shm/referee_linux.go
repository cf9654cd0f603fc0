package shm

import (
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/wire"
)

// An outcome word holds the last transfer to have been decided in its place: the id plus one, and then
// this bit. Nothing prepares it, so the line stays with the receiver unless the sender gives up.
const retractedBit = 1

func delivered(id uint64) uint64 { return (id + 1) << 1 }

// decide stores an outcome, unless that transfer or a later one has been decided. It reports whether the outcome holds.
func decide(word *atomic.Uint64, outcome uint64) bool {
	// An honest peer changes the word at most twice meanwhile: for an earlier transfer, and for this one.
	for range 3 {
		old := word.Load()
		if old >= outcome&^retractedBit {
			return old == outcome
		}
		if word.CompareAndSwap(old, outcome) {
			return true
		}
	}
	return false
}

func (l *link) Deliver(id uint64) bool {
	return decide(&l.mine.outcomes[id%wire.Tickets], delivered(id))
}

func (l *link) Retract(id uint64) bool {
	return decide(&l.theirs.outcomes[id%wire.Tickets], delivered(id)|retractedBit)
}

func (l *link) Retracted(id uint64) bool {
	return l.mine.outcomes[id%wire.Tickets].Load() > delivered(id)
}

// Bar stores and then loads, as Put does, so one of the two sees the other.
func (l *link) Bar(id uint64) bool {
	ticket := id + 1
	if word := &l.mine.barred[id%wire.Tickets]; word.Load() < ticket {
		word.Store(ticket)
	}
	return l.theirs.writing.Load() != writingTo(ticket)
}

// writingTo is never zero, even for a region without a ticket.
func writingTo(ticket uint64) uint64 { return ticket + 1 }

func (l *link) isBarred(ticket uint64) bool {
	return ticket != 0 && l.theirs.barred[(ticket-1)%wire.Tickets].Load() == ticket
}
