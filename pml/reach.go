package pml

import "slices"

// Reach says whether a member has a working link. The lack of one condemns nobody: it is what the
// failure detector starts from.
type Reach uint8

// The reaches.
const (
	Linked Reach = iota
	// Silent means that no link has come up yet, or that none carries anything.
	Silent
	// Severed means that the last link was closed or reset, as happens when a process ends.
	Severed
)

func (p *peer) reviewReach() {
	reach := Silent
	switch {
	case p.gone():
		return
	case p.silenced || slices.ContainsFunc(p.rails, func(r *rail) bool { return !r.stalled }):
		reach = Linked
	case p.severed && len(p.rails) == 0:
		reach = Severed
	}
	if reach != p.reach {
		p.reach = reach
		p.e.cfg.Owner.Reached(p.id, reach)
	}
}

// Connect dials a member now, unless it has its links.
func (e *Engine) Connect(member int) { e.peer(member).connect() }

// Linked reports whether there has been a link to a member that is not known to have failed.
func (e *Engine) Linked(member int) bool {
	p := e.known(member)
	return p != nil && p.connected && p.cause == 0
}
