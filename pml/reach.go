package pml

// updateReach tells the Owner of a change in whether the peer can be reached.
func (p *peer) updateReach() {
	if reach := p.rails.Reach(); reach != p.reach && !p.gone() {
		p.reach = reach
		p.e.cfg.Owner.Reached(p.id, reach)
	}
}

// Connect dials a member now, unless it has its links.
func (e control) Connect(member int) { e.peer(member).connect() }

// Linked reports whether there has been a link to a member that is not known to have failed.
func (e control) Linked(member int) bool {
	p := e.known(member)
	return p != nil && p.rails.EverConnected() && p.cause == 0
}

// Contacts returns the live members that this one has talked to, or is about to.
func (e control) Contacts() []int {
	var members []int
	for _, p := range e.peers {
		if p != nil && p.id != e.cfg.Member && p.cause == 0 && (p.rails.EverConnected() || p.unconnected != nil) {
			members = append(members, p.id)
		}
	}
	return members
}
