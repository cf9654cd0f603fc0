package wire

// Tickets is how many transfers a Referee tells apart. Their ids rise, and a sender has no two under
// way whose ids are equal modulo Tickets.
const Tickets = 256

// Referee decides the races over a transfer in memory that both ends of a link share, so that neither
// needs an answer from the other, which may be frozen. It is valid until the link is closed.
type Referee interface {
	// Deliver is the receiver's claim that a transfer has arrived, and Retract the sender's that it never
	// will. Only the first of the two succeeds.
	Deliver(id uint64) bool
	Retract(id uint64) bool
	// Retracted tells the receiver that Deliver would fail.
	Retracted(id uint64) bool
	// Bar has the peer's Puts refused, for a region whose Ticket is id+1. It returns false while one
	// may still be under way.
	Bar(id uint64) bool
}
