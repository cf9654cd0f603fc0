package rules

import (
	"context"
	"errors"
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
)

// stage is how far this member's own dispute has got. It can end at any stage, and is then idle again.
type stage uint8

const (
	idle       stage = iota
	firstTest        // testing the reach to the suspect, before troubling the others
	opening          // writing the dispute to etcd
	pausing          // giving the witnesses time, until readAt
	reading          // reading their testimony; back to pausing if it decides nothing
	secondTest       // testing again: if the network has healed, the witnesses described two different ones
	convicting       // writing the verdicts
)

// dispute is this member's case against one to which it has no link.
type dispute struct {
	roster.Dispute
	stage    stage
	previous int64 // the revision of the last dispute that this member knew of when it began
	revision int64 // at which this one was opened, or zero

	openedAt time.Time
	readAt   time.Time
	pause    time.Duration // before the read after that
	phase    phase         // in which the latest read began
	deadline time.Time     // of all the calls to etcd

	losers  []int
	heardAt int64 // the revision of the read that decided them
}

// Finding is the result of a test of reach.
type Finding uint8

// The findings.
const (
	Unreached Finding = iota
	Reached
	Untested // it showed nothing, as when this process was short of something that an attempt needed
)

// beginDispute is for a member that has been without a link for so long. Only a severed link leads to one
// before linkPatience is over, and that asks just whether the member has died.
func (m *Machine) beginDispute(accused int, age time.Duration, everybody bool) {
	d := roster.Dispute{Accuser: m.self, Accused: accused, Urgent: age < linkPatience(m.ttl), Strict: age >= LeaseGrace}
	m.own = dispute{Dispute: m.summon(d, everybody), stage: firstTest, previous: m.lastDispute}
	attempts := WitnessAttempts
	if d.Urgent {
		attempts = 1
	}
	m.give(Order{Action: TestReach, Member: accused, Attempts: attempts, Strict: d.Strict})
}

// Tested takes the result of a TestReach order.
func (m *Machine) Tested(now time.Time, o Order, found Finding) {
	switch d := &m.own; {
	case o.witness != nil:
		m.witnessTested(now, o.witness, o.Member, found)
	case found != Unreached || m.suspicions[d.Accused] == nil:
		m.endDispute(now)
	case d.stage == firstTest:
		m.open(now)
	default:
		m.convictLosers()
	}
}

func (m *Machine) open(now time.Time) {
	d := &m.own
	d.stage, d.deadline = opening, now.Add(2*(HearingTime(m.ttl)+m.spread(d.Dispute)))
	m.give(Order{Action: OpenDispute, Member: d.Accused, Dispute: d.Dispute, Revision: d.previous, Deadline: d.deadline})
}

// askEverybody opens the dispute again, since only all the members can say which side of a split is the smaller.
func (m *Machine) askEverybody(now time.Time) {
	s := m.suspicions[m.own.Accused]
	if s == nil {
		m.endDispute(now)
		return
	}
	s.split = true
	m.own = dispute{Dispute: m.summon(m.own.Dispute, true), previous: m.own.revision}
	m.open(now)
}

// Opened takes the result of an OpenDispute order.
func (m *Machine) Opened(now time.Time, revision int64, err error) {
	if err != nil {
		m.endDispute(now)
		return
	}
	d := &m.own
	spread := m.spread(d.Dispute)
	d.revision, d.openedAt, d.pause = revision, now, AttemptPeriod(m.ttl)/2+spread/4
	// This member's own testimony is needed, and takes this long unless the accusation was wrong.
	d.stage, d.readAt = pausing, now.Add(spread+WitnessAttempts*AttemptPeriod(m.ttl))
}

func (m *Machine) hearingEnds() time.Time {
	return m.own.openedAt.Add(m.spread(m.own.Dispute) + HearingTime(m.ttl))
}

func (m *Machine) phaseAt(now time.Time) phase {
	switch {
	case !now.Before(m.hearingEnds()):
		return closing
	case now.Sub(m.own.openedAt) >= (WitnessAttempts+1)*AttemptPeriod(m.ttl):
		return overdue
	}
	return early
}

func (m *Machine) considerReading(now time.Time, wake *time.Time) {
	d := &m.own
	switch {
	case d.stage != pausing:
	case isDue(d.deadline, now, wake):
		m.endDispute(now)
	case isDue(d.readAt, now, wake):
		d.stage, d.phase = reading, m.phaseAt(now)
		// A stalled member of etcd takes its share of the reads and answers none, so leave time for another.
		limit := min((HearingTime(m.ttl)+m.spread(d.Dispute))/2, d.deadline.Sub(now))
		m.give(Order{Action: ReadTestimony, Member: d.Accused, Dispute: d.Dispute, Revision: d.revision, Deadline: now.Add(limit)})
	}
}

// Heard takes the result of a ReadTestimony order.
func (m *Machine) Heard(now time.Time, h roster.Hearing, err error) {
	d, found := &m.own, decided
	if err == nil {
		m.excludeSpares(&h)
		d.losers, found = rule(d.Dispute, &h, m.size, d.phase)
		d.heardAt = h.Revision
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		d.stage, d.readAt = pausing, now.Add(AttemptPeriod(m.ttl)/2)
	case found == undecided:
		// The pauses grow, so that a hearing takes a few reads however late its witnesses are.
		d.stage, d.readAt, d.pause = pausing, now.Add(min(d.pause, m.hearingEnds().Sub(now))), 2*d.pause
	case found == split:
		m.askEverybody(now)
	case len(d.losers) == 0:
		m.endDispute(now)
	case !d.Urgent:
		d.stage = secondTest
		m.give(Order{Action: TestReach, Member: d.Accused, Attempts: WitnessAttempts, Strict: d.Strict})
	case m.suspicions[d.Accused] == nil:
		m.endDispute(now)
	default:
		m.convictLosers()
	}
}

// excludeSpares keeps the spares that nobody has claimed, and those that have failed, from weighing on either side of a split.
func (m *Machine) excludeSpares(h *roster.Hearing) {
	h.Forgotten = m.forgotten
	for member := range m.forgotten.Others(m.size) {
		if member >= m.ranks && (m.waiting[member] || m.failed[member]) {
			h.Failed[member] = true
		}
	}
}

func (m *Machine) convictLosers() {
	d := &m.own
	d.stage = convicting
	m.give(Order{Action: ConvictLosers, Member: d.Accused, Losers: d.losers, Revision: d.heardAt, Deadline: d.deadline})
}

// LosersConvicted follows a ConvictLosers order, whether or not etcd took the verdicts.
func (m *Machine) LosersConvicted(now time.Time) { m.endDispute(now) }

// endDispute says when to try again, if the link is still missing. A member whose dispute was heard
// waits long enough for the others to open theirs.
func (m *Machine) endDispute(now time.Time) {
	d := m.own
	m.own = dispute{}
	switch s := m.suspicions[d.Accused]; {
	case s == nil:
	case d.revision == 0:
		s.due = now.Add(AttemptPeriod(m.ttl))
	case d.Urgent:
		s.due = s.since.Add(linkPatience(m.ttl))
	default:
		s.due = now.Add(HearingTime(m.ttl) + AttemptPeriod(m.ttl))
	}
}
