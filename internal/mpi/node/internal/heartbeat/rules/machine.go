// Package rules decides whose heartbeats have stopped. It is a state machine with no clock, socket or goroutine.
// Its caller supplies facts, calls [Machine.Step] when that is due, and carries out the orders that it returns.
//
// A member plays three parts. As a subject it chooses a few observers and judges, and names them in its beats
// (subject.go, choice.go). As an observer it reports a subject's silence to that subject's judges (observer.go).
// As a judge it counts the reports, summons the silent through etcd, and convicts those that do not answer
// (judge.go). The members of a machine have the same judges, which can therefore convict them together.
package rules

import (
	"maps"
	"slices"
	"time"
)

// Nobody fills the unused seats of a Panel.
const Nobody = -1

// Panel is a member's observers, or its judges.
type Panel [3]int32

func (p Panel) has(member int) bool { return slices.Contains(p[:], int32(member)) }

// Kind is what a Note says.
type Kind uint8

// The kinds.
const (
	Beat    Kind = iota + 1 // the sender runs
	Offer                   // a Beat that asks for an Accept
	Accept                  // the receiver's beats arrive
	Release                 // expect no more beats
	Silent                  // Member has not been heard for Silence
	Alive                   // Member is known to run
)

// Note is what one member tells another. It has a fixed size.
type Note struct {
	Kind Kind
	// Alone says that the sender of a Silent hears nobody else either.
	Alone             bool
	Member            int32
	Timeout, Silence  time.Duration
	Observers, Judges Panel
}

// Action is what an Order asks for.
type Action uint8

// The actions, each with the fields of Order that it uses and the method that takes its result.
const (
	Send    Action = iota + 1 // send Note to Member
	Probe                     // ask Member for a sign of life over a rail, within Timeout; Probed
	Summon                    // summon Members through etcd; Summoned
	Convict                   // convict all of Members, unless one has answered the summons of its Revision; Tried
	Warn                      // datagrams do not pass between this member and Member
)

// Order is a piece of work for the Machine's caller.
type Order struct {
	Action    Action
	Member    int
	Note      Note
	Timeout   time.Duration
	Members   []int
	Revisions []int64
}

// Directory answers questions about other members, at once.
type Directory interface {
	// Locate may report false for a member that takes no heartbeats.
	Locate(member int) (Place, bool)
	// TimeoutOf returns zero for a member that takes no heartbeats. It costs far more than Locate.
	TimeoutOf(member int) time.Duration
	// Excused reports whether this host's kernel shows a silent member to be something other than frozen.
	Excused(member int) bool
}

// Machine is one member's state. It is not safe for concurrent use.
type Machine struct {
	self      int
	place     Place
	timeout   time.Duration
	directory Directory
	live      []int // sorted, with self

	// clock counts only the time in which this member was punctual. A member that is held up itself cannot tell
	// how much of a silence is the other's.
	clock             time.Duration
	steppedAt, tickAt time.Time
	pace              time.Duration // the timeout that tickAt was set by
	tickClock         time.Duration // at the last tick
	heardClock        time.Duration // at the last note from anybody
	orders            []Order

	subject
	watches map[int]*watch
	judge
}

// New returns the machine of a member that may be silent for timeout.
func New(self int, place Place, timeout time.Duration, directory Directory) *Machine {
	return &Machine{
		self: self, place: place, timeout: timeout, directory: directory, live: []int{self},
		watches: map[int]*watch{}, judge: judge{cases: map[int]*accusation{}},
	}
}

// Period is the time between the beats of a member with this timeout.
func Period(timeout time.Duration) time.Duration { return min(timeout/5, time.Second) }

// Joined notes new members, whether or not they take heartbeats.
func (m *Machine) Joined(members ...int) {
	m.live = append(m.live, members...)
	slices.Sort(m.live)
	m.live, m.outdated = slices.Compact(m.live), true
}

// Failed notes a verdict.
func (m *Machine) Failed(member int) {
	if i, found := slices.BinarySearch(m.live, member); found && member != m.self {
		m.live, m.outdated = slices.Delete(m.live, i, i+1), true
		delete(m.watches, member)
		delete(m.cases, member)
	}
}

// Lives reports whether a member has joined and not failed.
func (m *Machine) Lives(member int) bool {
	_, found := slices.BinarySearch(m.live, member)
	return found
}

// Receive takes a note. The caller gives all that have arrived before it calls Step.
func (m *Machine) Receive(now time.Time, from int, n Note) {
	if !m.Lives(from) {
		return
	}
	if from != m.self {
		m.heardClock = m.clock
	}
	switch n.Kind {
	case Beat, Offer:
		m.heard(now, from, n)
	case Accept:
		m.accepted(from)
	case Release:
		m.retract(now, from)
		delete(m.watches, from)
	case Silent, Alive:
		m.reported(now, from, n)
	}
}

// Step returns the orders that are due, which are valid until the next call of any method, and when to step again.
func (m *Machine) Step(now time.Time) (orders []Order, next time.Time) {
	// A judge looks often, so that reports neither wait for a tick nor overflow the socket.
	const alertPeriod = 10 * time.Millisecond
	m.keepTime(now)
	if !now.Before(m.tickAt) {
		elapsed := m.clock - m.tickClock
		m.beat(elapsed)
		m.observe(now, elapsed)
		m.pace = m.shortestTimeout()
		m.tickClock, m.tickAt = m.clock, now.Add(Period(m.pace))
	}
	next = m.tickAt
	if soon := now.Add(alertPeriod); m.deliberate(now) && soon.Before(next) {
		next = soon
	}
	orders, m.orders = m.orders, m.orders[:0]
	return orders, next
}

func (m *Machine) shortestTimeout() time.Duration {
	timeout := m.timeout
	for _, w := range m.watches {
		timeout = min(timeout, w.beat.Timeout)
	}
	return timeout
}

func (m *Machine) keepTime(now time.Time) {
	// What stopped this member may have stopped the others, which can take this much longer to resume.
	const longestGrace = 2 * time.Second
	gap := now.Sub(m.steppedAt)
	switch {
	case m.steppedAt.IsZero():
	case gap <= 2*Period(m.pace):
		m.clock += gap
	case gap >= m.pace:
		clear(m.cases)
		for _, w := range m.watches {
			w.grace = min(gap, longestGrace)
			w.silence = 0
		}
	}
	m.steppedAt = now
}

// tell sends a note, or takes one that is for this member.
func (m *Machine) tell(now time.Time, to int, n Note) {
	if to == m.self {
		m.Receive(now, to, n)
	} else {
		m.send(to, n)
	}
}

func (m *Machine) send(to int, n Note) {
	m.orders = append(m.orders, Order{Action: Send, Member: to, Note: n})
}

// inOrder keeps the machine's orders a function of its inputs.
func inOrder[T watch | accusation](members map[int]*T) []int {
	return slices.Sorted(maps.Keys(members))
}
