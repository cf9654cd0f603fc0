package coll

// memoryBudget bounds the temporary memory of a group's runs. Those that would pass the bound wait, in
// order, for older ones. Every rank has the same order, so the oldest is running at all of them.
type memoryBudget struct {
	held int
	// deferred is the oldest run that waits, or one before it, or nil.
	deferred *run
	starting bool // startDeferred is among the engine's tasks
}

const (
	maxHeld = 16 << 20
	// Less than this is no more than a run takes anyway.
	negligible = 1 << 10
	// leastShare keeps thousands of small runs from having their memory and their messages at once.
	leastShare = maxHeld / 64
)

func (a *memoryBudget) fits(r *run) bool { return a.held == 0 || a.held+r.needs <= maxHeld }

// reserve takes a run's share, or else defers it.
func (a *memoryBudget) reserve(r *run) {
	r.needs = max(r.needs, leastShare)
	switch {
	case a.deferred == nil && a.fits(r):
		a.held += r.needs
	case a.deferred == nil:
		a.deferred, r.deferred = r, true
	default:
		r.deferred = true
	}
}

// release follows the end of a run.
func (g *Group) release(r *run) {
	if !r.deferred && r.needs >= negligible {
		g.held -= r.needs
	}
	if g.deferred == r {
		g.deferred = r.next
	}
	if g.deferred != nil && !g.starting {
		g.starting = true
		g.work.InPieces(g.startDeferred)
	}
}

func (g *Group) startDeferred() (more bool) {
	for g.deferred != nil && !g.deferred.deferred {
		g.deferred = g.deferred.next
	}
	r := g.deferred
	g.starting = r != nil && g.fits(r)
	if g.starting {
		g.deferred, r.deferred = r.next, false
		g.held += r.needs
		r.advance()
	}
	return g.starting
}
