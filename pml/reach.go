package pml

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

func (p *peer) updateReach() {
	reach := fault.Silent
	switch {
	case p.gone():
		return
	case p.finished || slices.ContainsFunc(p.rails, func(r *rail) bool { return !r.stalled }):
		reach = fault.Linked
	case p.severed && len(p.rails) == 0:
		reach = fault.Severed
	}
	if reach != p.reach {
		p.reach = reach
		p.e.cfg.Owner.Reached(p.id, reach)
	}
}

// Connect dials a member now, unless it has its links.
func (e control) Connect(member int) { e.peer(member).connect() }

// Linked reports whether there has been a link to a member that is not known to have failed.
func (e control) Linked(member int) bool {
	p := e.known(member)
	return p != nil && p.connected && p.cause == 0
}

// Contacts returns the live members that this one has talked to, or is about to.
func (e control) Contacts() []int {
	var members []int
	for _, p := range e.peers {
		if p != nil && p.id != e.cfg.Member && p.cause == 0 && (p.connected || p.unconnected != nil) {
			members = append(members, p.id)
		}
	}
	return members
}
