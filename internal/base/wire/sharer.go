package wire

// FirstGrant is above the Ticket of any transfer.
const FirstGrant = 1 << 62

// Sharer gives a peer lasting access to memory, and ends it without an answer from the peer, which may be
// frozen. A grant is the Ticket of the peer's region. Grants rise from FirstGrant, and hold on one link only.
type Sharer interface {
	Grant(grant uint64)
	// Holds reports that a grant from the peer is good on this link.
	Holds(grant uint64) bool
	// Recall has the peer's Gets and Puts refused, perhaps those of some older grants too. It returns false
	// while a Put may still be under way.
	Recall(grant uint64) bool
}
