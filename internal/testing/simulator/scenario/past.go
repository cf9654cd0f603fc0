package scenario

import (
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// pastPlan brings within reach of a small job what only a large or a long one does by default.
type pastPlan struct {
	// Abridged claims do not list their members.
	Abridged bool
	// Forgetful jobs write a roster.Past after every claim, and forget a spare as soon as it has failed.
	Forgetful bool
}

var defaultListed, defaultRetention = roster.ListedMembers, roster.Retention

func (p *plan) drawPast() {
	if p.Abridged, p.Forgetful = sched.OneIn(2), sched.OneIn(2); p.Forgetful {
		p.Spares, p.Turns, p.Faults = p.Spares+sched.N(4), p.Turns+sched.N(4), p.Faults+sched.N(3)
	}
}

func (p *pastPlan) setThresholds() {
	roster.ListedMembers, roster.Retention = defaultListed, defaultRetention
	if p.Abridged {
		roster.ListedMembers = 0
	}
	if p.Forgetful {
		roster.Retention = func(int) int { return 0 }
	}
}
