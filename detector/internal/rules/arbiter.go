package rules

import (
	"time"
)

// arbiter decides when a lack of links becomes a dispute, and when a member that is cut off from
// everything gives up.
type arbiter struct {
	suspicions map[int]*suspicion

	lastDispute   int64     // the revision of the latest, by any member
	nextDisputeAt time.Time // when that one will be over; there is one at a time
	summons

	looking       bool // a LookForPeers order is out
	lookAt        time.Time
	isolatedSince time.Time
}

// suspicion is a member to which this one wants a link, and has none.
type suspicion struct {
	since, due time.Time
	split      bool // a sample has shown signs of one, so the next dispute asks everybody
}

// AttemptPeriod is the time between the connection attempts that make up a test of reach.
func AttemptPeriod(ttl time.Duration) time.Duration { return max(50*time.Millisecond, ttl/36) }

// WitnessAttempts is how many connection attempts a witness makes.
const WitnessAttempts = 5

// HearingTime is how long a dispute waits for testimony.
func HearingTime(ttl time.Duration) time.Duration { return WitnessAttempts*AttemptPeriod(ttl) + ttl/3 }

// linkPatience is how long a member goes without a link before it begins a dispute. The tests of reach take as
// long again, and a cut that heals before they end costs nobody.
func linkPatience(ttl time.Duration) time.Duration { return ttl * 2 / 5 }

// Suspected notes a lack of links. A severed one may mean a death, which need not wait for patience.
func (m *Machine) Suspected(now time.Time, member int, severed bool) {
	s := m.suspicions[member]
	if s == nil {
		s = &suspicion{since: now, due: now.Add(linkPatience(m.ttl))}
		m.suspicions[member] = s
	}
	if soon := now.Add(AttemptPeriod(m.ttl) / 4); severed && soon.Before(s.due) {
		s.due = soon
	}
}

// Lost includes the members whose verdict is certain, but not yet in etcd.
func (m *Machine) Lost(member int) bool { return m.hasFailed(member) || m.reports[member] != nil }

// Cleared notes that a member has a working link again.
func (m *Machine) Cleared(member int) { delete(m.suspicions, member) }

// Looked takes the result of a LookForPeers order, and reports whether to give up.
func (m *Machine) Looked(now time.Time, found bool) bool {
	m.looking, m.lookAt = false, now.Add(m.ttl)
	switch {
	case found || !m.outOfTouch(now):
		m.isolatedSince = time.Time{}
	case m.isolatedSince.IsZero() || m.isolatedSince.Before(m.renewedAt):
		m.isolatedSince = now
	default:
		return now.Sub(m.isolatedSince) >= LeaseGrace
	}
	return false
}

// Peers lists the members that a LookForPeers order may try.
func (m *Machine) Peers() []int {
	var peers []int
	for member := range m.forgotten.Others(m.size) {
		if member != m.self && !m.Lost(member) && !m.waiting[member] {
			peers = append(peers, member)
		}
	}
	return peers
}

// considerLooking orders a search for peers once a TTL, while etcd does not answer.
func (m *Machine) considerLooking(now time.Time, wake *time.Time) {
	anyLeft := len(m.failed)+m.forgotten.Count()+len(m.reports) < m.size-1
	if !m.looking && anyLeft && isDue(m.renewedAt.Add(m.ttl), now, wake) && isDue(m.lookAt, now, wake) {
		m.looking = true
		m.give(Order{Action: LookForPeers})
	}
}

// considerDisputing begins a dispute with the suspect that is due first.
func (m *Machine) considerDisputing(now time.Time, wake *time.Time) {
	chosen := -1
	for member, s := range m.suspicions {
		if m.Lost(member) {
			delete(m.suspicions, member)
		} else if first := m.suspicions[chosen]; first == nil || s.due.Before(first.due) || s.due.Equal(first.due) && member < chosen {
			chosen = member
		}
	}
	s := m.suspicions[chosen]
	if s == nil || m.own.stage != idle || m.outOfTouch(now) {
		return
	}
	if isDue(s.due, now, wake) && isDue(m.mayAccuseAt, now, wake) && isDue(m.nextDisputeAt, now, wake) {
		m.beginDispute(chosen, now.Sub(s.since), s.split)
	}
}
