package rules

import (
	"slices"
	"time"
)

// acceptPatience is how long offers go unanswered before the user is told.
const acceptPatience = 5 * time.Second

// subject is a member as one that is observed.
type subject struct {
	outdated          bool // the members have changed since the panels were chosen
	observers, judges Panel
	pairings          []pairing // the observers, the neighbour, and judges that would tick too seldom
}

// pairing is a member that gets this one's beats.
type pairing struct {
	member   int
	accepted bool
	waited   time.Duration
}

func (m *Machine) beat(elapsed time.Duration) {
	if m.outdated {
		m.outdated = false
		m.pair(m.choose())
	}
	for i := range m.pairings {
		p := &m.pairings[i]
		n := Note{Kind: Beat, Timeout: m.timeout, Observers: m.observers, Judges: m.judges}
		if !p.accepted {
			n.Kind = Offer
			if p.waited < acceptPatience && p.waited+elapsed >= acceptPatience {
				m.orders = append(m.orders, Order{Action: Warn, Member: p.member})
			}
			p.waited += elapsed
		}
		m.send(p.member, n)
	}
}

// pair has the beats go to these members, and releases the rest.
func (m *Machine) pair(members []int) {
	m.pairings = slices.DeleteFunc(m.pairings, func(p pairing) bool {
		dropped := !slices.Contains(members, p.member)
		if dropped && m.Lives(p.member) {
			m.send(p.member, Note{Kind: Release})
		}
		return dropped
	})
	for _, member := range members {
		if !slices.ContainsFunc(m.pairings, func(p pairing) bool { return p.member == member }) {
			m.pairings = append(m.pairings, pairing{member: member})
		}
	}
}

func (m *Machine) accepted(by int) {
	for i := range m.pairings {
		if m.pairings[i].member == by {
			m.pairings[i].accepted = true
		}
	}
}

// Leave returns the last orders of a member whose silence will mean nothing.
func (m *Machine) Leave() []Order {
	m.orders = m.orders[:0]
	m.pair(nil)
	return m.orders
}
