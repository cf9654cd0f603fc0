package rules

import (
	"cmp"
	"slices"
	"time"
)

const (
	// leastWindow is the least time to answer a summons, which takes a watch and a write however short the timeout.
	leastWindow = 100 * time.Millisecond
	// respite is the longest that an answer to a summons holds, and how long others get to come back after etcd's own trouble.
	respite = 3 * time.Second
)

// judge is a member as one that convicts.
//
// Observers cannot tell a silent machine from a split network, where the smaller side may have a quorum against
// the larger. Only etcd can: a member that answers its summons there is alive, and is left to the disputes.
type judge struct {
	cases     map[int]*accusation
	busy      bool          // a Summon or a Convict is out
	askedAt   time.Time     // when it was given
	waryUntil time.Duration // on the machine's clock, as are all durations that end in At or Until
}

// accusation is what a judge has heard of one subject.
type accusation struct {
	timeout     time.Duration
	observers   Panel
	votes       [len(Panel{})]vote
	sparedUntil time.Duration
	reprieve    time.Duration // that its last answer to a summons won it, if any

	suspectedAt time.Duration // zero without a quorum
	summoning   bool
	revision    int64 // of the summons, or zero
	summonedAt  time.Duration
	delay       time.Duration // that etcd took over it
}

// vote is an observer's latest report.
type vote struct {
	at      time.Time
	silence time.Duration
	alone   bool
}

// validity is how long a report counts. It outlasts one that is lost.
func validity(timeout time.Duration) time.Duration { return 3 * Period(timeout) }

func (m *Machine) reported(now time.Time, from int, n Note) {
	member := int(n.Member)
	if member == m.self || !m.Lives(member) {
		return
	}
	a := m.cases[member]
	if a == nil {
		a = &accusation{}
		m.cases[member] = a
	}
	a.timeout = n.Timeout
	if n.Kind == Alive {
		a.spare(m.clock + validity(n.Timeout))
		return
	}
	if a.observers != n.Observers {
		// The subject changed its observers as it fell silent, and one that stayed may have missed that.
		var kept [len(Panel{})]vote
		for seat, observer := range n.Observers {
			if old := slices.Index(a.observers[:], observer); old >= 0 {
				kept[seat] = a.votes[old]
			}
		}
		a.observers, a.votes = n.Observers, kept
	}
	if seat := slices.Index(a.observers[:], int32(from)); seat >= 0 {
		a.votes[seat] = vote{now, n.Silence, n.Alone}
	}
}

// spare has a case begin again, and no sooner than until.
func (a *accusation) spare(until time.Duration) {
	*a = accusation{timeout: a.timeout, reprieve: a.reprieve, sparedUntil: max(a.sparedUntil, until)}
}

// tally is the state of an accusation's votes.
type tally struct {
	any       bool
	suspected bool // by a majority of the live observers
	overdue   bool // and for the whole timeout
	alone     bool // one of them hears nobody
}

func (m *Machine) count(now time.Time, a *accusation) (t tally) {
	var seated, votes, overdue int
	for seat, v := range a.votes {
		if !m.Lives(int(a.observers[seat])) {
			continue
		}
		seated++
		if v.at.IsZero() || now.Sub(v.at) > validity(a.timeout) {
			continue
		}
		votes++
		if v.silence >= a.timeout {
			overdue++
		}
		t.alone = t.alone || v.alone
	}
	t.any, t.suspected, t.overdue = votes > 0, 2*votes > seated, 2*overdue > seated
	return t
}

// window is how long a summons must go unanswered. It is doubled where the judge may be the one that is cut off.
func (m *Machine) window(a *accusation, doubtful bool) time.Duration {
	window := max(suspicion(a.timeout), leastWindow)
	if doubtful {
		window *= 2
	}
	// An etcd that is slow for the judge is slow for the accused.
	return window + 2*a.delay
}

// deliberate gives the judge's next order, if one is due. It reports whether any case is under way.
func (m *Machine) deliberate(now time.Time) (alert bool) {
	if len(m.cases) == 0 {
		return false
	}
	var suspects, unsummoned, ripe, unripe []int
	doubtful := false
	for _, member := range inOrder(m.cases) {
		a := m.cases[member]
		switch t := m.count(now, a); {
		case m.clock < a.sparedUntil:
		case !t.any:
			delete(m.cases, member)
		case !t.suspected:
			a.summoning, a.revision, a.suspectedAt = false, 0, 0
			alert = alert || slices.ContainsFunc(a.votes[:], func(v vote) bool { return !v.at.IsZero() && v.silence < a.timeout })
		default:
			suspects, a.suspectedAt = append(suspects, member), cmp.Or(a.suspectedAt, m.clock)
			doubtful = doubtful || t.alone || a.reprieve > 0 || 2*len(suspects) >= len(m.live)
		}
	}
	for _, member := range suspects {
		a := m.cases[member]
		t := m.count(now, a)
		switch {
		case a.revision == 0:
			unsummoned, unripe = append(unsummoned, member), append(unripe, member)
		case t.overdue && m.clock >= max(m.waryUntil, a.summonedAt+m.window(a, doubtful)):
			ripe = append(ripe, member)
		default:
			unripe = append(unripe, member)
		}
	}
	switch {
	case m.busy:
	case len(ripe) > 0 && !m.awaits(ripe, unripe):
		m.ask(now, Convict, ripe)
	case len(unsummoned) > 0:
		m.ask(now, Summon, unsummoned)
	}
	return alert || len(suspects) > 0 && m.clock >= m.waryUntil
}

// awaits reports whether the oldest ripe case must wait for another, since those that fell silent together go together.
func (m *Machine) awaits(ripe, unripe []int) bool {
	oldest := m.cases[slices.MinFunc(ripe, func(a, b int) int { return cmp.Compare(m.cases[a].suspectedAt, m.cases[b].suspectedAt) })]
	return slices.ContainsFunc(unripe, func(member int) bool {
		a := m.cases[member]
		return a.timeout <= oldest.timeout && a.suspectedAt <= oldest.suspectedAt+oldest.timeout
	})
}

func (m *Machine) ask(now time.Time, action Action, members []int) {
	o := Order{Action: action, Members: members}
	for _, member := range members {
		a := m.cases[member]
		a.summoning = action == Summon
		o.Revisions = append(o.Revisions, a.revision)
	}
	m.busy, m.askedAt = true, now
	m.orders = append(m.orders, o)
}

// Summoned takes the result of a Summon order: a revision for each member, or nil if etcd failed. That of a
// member which has a verdict is zero.
func (m *Machine) Summoned(now time.Time, o Order, revisions []int64) {
	m.busy = false
	if revisions == nil {
		m.etcdFailed(o)
		return
	}
	m.keepTime(now)
	for i, member := range o.Members {
		switch a := m.cases[member]; {
		case a == nil || !a.summoning:
		case revisions[i] == 0:
			a.spare(m.clock + respite)
		default:
			a.summoning, a.revision, a.summonedAt, a.delay = false, revisions[i], m.clock, now.Sub(m.askedAt)
		}
	}
}

// Tried takes the result of a Convict order. Unless etcd failed, each member has a verdict, or one of them has answered.
func (m *Machine) Tried(o Order, etcdAnswered bool) {
	m.busy = false
	if !etcdAnswered {
		m.etcdFailed(o)
		return
	}
	// A machine may lose its peers a moment before it loses etcd, so the first reprieve is short.
	for _, member := range o.Members {
		if a := m.cases[member]; a != nil {
			a.reprieve = min(max(2*a.reprieve, suspicion(a.timeout)), respite)
			a.spare(m.clock + a.reprieve)
		}
	}
}

// etcdFailed drops the evidence, which would be stale by the time that etcd is back.
func (m *Machine) etcdFailed(o Order) {
	m.waryUntil = m.clock + respite
	for _, member := range o.Members {
		if a := m.cases[member]; a != nil {
			a.spare(m.clock + leastWindow)
		}
	}
}
