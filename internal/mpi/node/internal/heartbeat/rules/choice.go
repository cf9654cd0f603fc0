package rules

import (
	"cmp"
	"math"
	"slices"
)

// candidates bounds how many members are considered for a panel, and so how many panels a member can be on.
const candidates = 32

// Place has a member's failure domains. Domain is zero if it names none.
type Place struct{ Domain, Machine, Host uint64 }

// distance counts the kinds of failure that can take one place and leave the other.
func (p Place) distance(q Place) int {
	switch {
	case p.Domain != q.Domain:
		return 3
	case p.Machine != q.Machine:
		return 2
	case p.Host != q.Host:
		return 1
	}
	return 0
}

type candidate struct {
	member int
	place  Place
}

// choose fills both panels, and returns the members that are to get beats.
func (m *Machine) choose() []int {
	var sitting []int // they stay unless there are better
	for _, p := range m.pairings {
		if m.observers.has(p.member) && m.Lives(p.member) {
			sitting = append(sitting, p.member)
		}
	}
	position, _ := slices.BinarySearch(m.live, m.self)
	observers := m.farthest(append(sitting, m.tour(position)...))
	m.observers = panelOf(observers)
	// Members that fail together begin at the same place, and so find the same judges.
	m.judges = panelOf(m.farthest(m.tour(int(cmp.Or(m.place.Domain, m.place.Machine) % uint64(len(m.live))))))

	var members []int
	for _, c := range observers {
		members = append(members, c.member)
	}
	if len(observers) > 0 && observers[0].place.Host != m.place.Host {
		members = append(members, m.neighbour(position)...)
	}
	// Reports are read at ticks, and it takes beats to make a judge tick faster than its own timeout asks.
	for _, judge := range m.judges {
		if judge != Nobody && Period(m.directory.TimeoutOf(int(judge))) > Period(m.timeout) {
			members = append(members, int(judge))
		}
	}
	return members
}

// tour lists members from a position on, in strides that spread them over the job however it is laid out.
// All members take the same strides, so that each is the first candidate of just one other.
func (m *Machine) tour(position int) []int {
	n := len(m.live)
	stride := max(1, int(float64(n)/math.Phi))
	for gcd(stride, n) != 1 {
		stride++
	}
	members := make([]int, min(n, candidates))
	for i := range members {
		position = (position + stride) % n
		members[i] = m.live[position]
	}
	return members
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// farthest is pick among those that take heartbeats. It asks that only of the members that are picked.
func (m *Machine) farthest(members []int) []candidate {
	for {
		panel := m.pick(members)
		seat := slices.IndexFunc(panel, func(c candidate) bool { return m.directory.TimeoutOf(c.member) == 0 })
		if seat < 0 {
			return panel
		}
		members = slices.DeleteFunc(members, func(member int) bool { return member == panel[seat].member })
	}
}

// pick takes a panel from those that are farthest from this member, and then from each other. A nearer one
// would fail with this member, and leave the rest short of a quorum. In a tie the earlier wins.
func (m *Machine) pick(members []int) (panel []candidate) {
	var pool []candidate
	reach := 0
	for _, member := range members {
		place, known := m.directory.Locate(member)
		distance := m.place.distance(place)
		if !known || member == m.self || distance < reach {
			continue
		}
		if distance > reach {
			pool, reach = pool[:0], distance
		}
		pool = append(pool, candidate{member, place})
	}
	apart := func(c candidate) int {
		least := math.MaxInt
		for _, seated := range panel {
			least = min(least, c.place.distance(seated.place))
		}
		return least
	}
	for len(pool) > 0 && len(panel) < len(Panel{}) {
		best := slices.MaxFunc(pool, func(a, b candidate) int { return cmp.Compare(apart(a), apart(b)) })
		panel = append(panel, best)
		pool = slices.DeleteFunc(pool, func(c candidate) bool { return c.member == best.member })
	}
	return panel
}

// neighbour finds at most one member on this host, which can see whether this one is only starved.
func (m *Machine) neighbour(position int) []int {
	n := len(m.live)
	for step := 1; step < min(n, candidates/2); step++ {
		for _, member := range []int{m.live[(position+step)%n], m.live[(position+n-step)%n]} {
			if place, known := m.directory.Locate(member); known && place.Host == m.place.Host && m.directory.TimeoutOf(member) > 0 {
				return []int{member}
			}
		}
	}
	return nil
}

func panelOf(seated []candidate) Panel {
	panel := Panel{Nobody, Nobody, Nobody}
	for i, c := range seated {
		panel[i] = int32(c.member)
	}
	return panel
}
