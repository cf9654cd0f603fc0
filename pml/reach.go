package pml

import "github.com/muster-ft/muster/internal/base/fault"

// updateReach tells the Owner of a change in whether the peer can be reached.
func (p *peer) updateReach() {
	reach := p.rails.Reach()
	if !p.rails.EverConnected() && p.routes == nil {
		reach = fault.Linked // it needs no link
	}
	if reach != p.reach && !p.gone() {
		p.reach = reach
		p.e.cfg.Owner.Reached(p.id, reach)
	}
}

// Connect dials a member now, unless it has its links.
func (e control) Connect(member int) { e.peer(member).connect() }

// Linked reports whether there has been a link to a member that is not known to have failed, and it was not evicted.
func (e control) Linked(member int) bool {
	p := e.known(member)
	return p != nil && p.rails.EverConnected() && p.cause == 0
}

// Contacts returns the live members that this one has talked to, or is about to. One whose links were
// evicted has had all that was sent to it, and does not count.
func (e control) Contacts() []int {
	var members []int
	for _, p := range e.peers {
		if p != nil && p.id != e.cfg.Member && p.cause == 0 && (p.rails.EverConnected() || p.unconnected != nil) {
			members = append(members, p.id)
		}
	}
	return members
}
