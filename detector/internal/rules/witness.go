package rules

import (
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
)

// witness is this member's answer to a dispute, which may be its own, while its tests of reach are under way.
type witness struct {
	dispute   roster.Dispute
	testimony roster.Testimony
	tests     int // that have yet to end
}

// disputed notes any member's dispute, and sets about answering it.
func (m *Machine) disputed(now time.Time, d roster.Dispute, revision int64) {
	if revision <= m.lastDispute {
		return
	}
	m.lastDispute, m.nextDisputeAt = revision, now.Add(HearingTime(m.ttl))
	if m.waiting[m.self] {
		return
	}
	if d.Accused == m.self {
		m.give(Order{Action: DialAccuser, Member: d.Accuser})
	}
	// An urgent dispute is about the accused alone, which therefore answers at once, ahead of the others.
	parties := []int{d.Accuser, d.Accused}
	if d.Urgent {
		parties = parties[1:]
	}
	w := &witness{dispute: d, testimony: roster.Testimony{Dispute: revision}, tests: len(parties)}
	strict := d.Strict && (d.Accused == m.self || d.Accuser == m.self)
	for _, party := range parties {
		if party == m.self {
			m.witnessTested(now, w, party, Reached)
		} else {
			m.give(Order{Action: TestReach, Member: party, Attempts: WitnessAttempts, Strict: strict, witness: w})
		}
	}
}

func (m *Machine) witnessTested(now time.Time, w *witness, party int, found Finding) {
	t := &w.testimony
	if party == w.dispute.Accused {
		t.Accused = found == Reached
	} else {
		t.Accuser = found == Reached
	}
	t.Short = t.Short || found == Untested
	w.tests--
	if w.tests == 0 {
		m.give(Order{Action: Testify, Member: w.dispute.Accused, Testimony: *t, Deadline: now.Add(HearingTime(m.ttl))})
	}
}
