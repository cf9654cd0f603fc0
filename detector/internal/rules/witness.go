package rules

import (
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
)

// witness is this member's answer to a dispute, which may be its own, while its tests of reach are under way.
type witness struct {
	dispute   roster.Dispute
	testimony roster.Testimony
	tests     int // that have yet to end
}

// summons is what a member keeps of the disputes that it is asked about.
type summons struct {
	answer   *witness  // to the latest, until it is given
	answerAt time.Time // when its tests begin; zero once they have

	// opponent is the other party to the last dispute over a split in which this member was one.
	opponent  int
	opposedAt time.Time
}

// disputed notes any member's dispute, and sets about answering it if this member is asked.
func (m *Machine) disputed(now time.Time, d roster.Dispute, revision int64) {
	if revision <= m.lastDispute {
		return
	}
	spread := m.spread(d)
	m.lastDispute, m.nextDisputeAt = revision, now.Add(spread+HearingTime(m.ttl))
	if sample := d.Sample(); m.waiting[m.self] || sample != nil && !slices.Contains(sample, m.self) {
		return
	}
	m.answer, m.answerAt = &witness{dispute: d, testimony: roster.Testimony{Dispute: revision}}, now
	switch m.self {
	case d.Accused:
		m.give(Order{Action: DialAccuser, Member: d.Accuser})
		m.oppose(now, d.Accuser)
	case d.Accuser:
		m.oppose(now, d.Accused)
	default:
		m.answerAt = now.Add(time.Duration(scatter(uint64(revision), m.self) % uint64(spread+1)))
	}
}

// oppose has a party to a sampled dispute say whether its trouble is with more members than the other party.
func (m *Machine) oppose(now time.Time, other int) {
	w := m.answer
	if w.dispute.Urgent || w.dispute.Sample() == nil {
		return
	}
	wider := m.opponent != other && now.Sub(m.opposedAt) < LeaseGrace
	for member, s := range m.suspicions {
		wider = wider || member != other && now.Sub(s.since) >= linkPatience(m.ttl)/2
	}
	w.testimony.Wider, m.opponent, m.opposedAt = wider, other, now
}

// considerAnswering begins this member's tests when its turn has come.
func (m *Machine) considerAnswering(now time.Time, wake *time.Time) {
	if m.answerAt.IsZero() || !isDue(m.answerAt, now, wake) {
		return
	}
	m.answerAt = time.Time{}
	w, d := m.answer, m.answer.dispute
	// An urgent dispute is about the accused alone, which therefore answers at once, ahead of the others.
	parties := []int{d.Accuser, d.Accused}
	if d.Urgent {
		parties = parties[1:]
	}
	w.tests = len(parties)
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
	// A member has one testimony in etcd, so that on an earlier dispute must not come last.
	if w.tests == 0 && w == m.answer {
		m.answer = nil
		m.give(Order{Action: Testify, Member: w.dispute.Accused, Testimony: *t, Deadline: now.Add(HearingTime(m.ttl))})
	}
}
