package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// confirmationPeriod is the least time between the connection attempts that follow a last word. They can be
// close, since an outage would have to begin just as something other than a death had closed the lifeline.
const confirmationPeriod = 6 * time.Millisecond

// watcher decides to whom this member keeps lifelines, and what follows from their last words. Each death is
// a case of its own, which needs no witness and no turn.
type watcher struct {
	watched   []int // nil if they must be chosen again
	lastWords map[int]*lastWord
}

// lastWord is a member whose kernel has closed a lifeline.
type lastWord struct {
	period time.Duration // of the attempts to reach it
	limit  time.Duration // of the next write to etcd
	due    time.Time     // of the next test
	busy   bool          // an order is out
}

// Watched lists the members to which this one should have a lifeline. The caller must not change the list.
func (m *Machine) Watched() []int {
	if m.waiting[m.self] {
		return nil
	}
	if m.watched == nil || slices.ContainsFunc(m.watched, func(member int) bool { return m.Lost(member) || m.waiting[member] }) {
		m.watched = following(m.self, m.Peers(), 0, fault.Lifelines)
	}
	return m.watched
}

// HeardLastWord notes that a member's kernel has closed a lifeline, which had taken a round trip to connect.
func (m *Machine) HeardLastWord(now time.Time, member int, roundTrip time.Duration) {
	if m.lastWords == nil {
		m.lastWords = map[int]*lastWord{}
	}
	if m.lastWords[member] == nil {
		m.lastWords[member] = &lastWord{period: max(confirmationPeriod, roundTrip/2), limit: 3 * AttemptPeriod(m.ttl), due: now}
	}
}

func (m *Machine) considerLastWords(now time.Time, wake *time.Time) {
	for _, member := range slices.Sorted(maps.Keys(m.lastWords)) {
		switch w := m.lastWords[member]; {
		case m.Lost(member):
			delete(m.lastWords, member)
		case !w.busy && isDue(w.due, now, wake):
			w.busy = true
			m.give(Order{Action: ConfirmDeath, Member: member, Attempts: WitnessAttempts, Period: w.period})
		}
	}
}

// Confirmed takes the result of a ConfirmDeath order.
func (m *Machine) Confirmed(now time.Time, member int, found Finding) {
	switch w := m.lastWords[member]; {
	case w == nil:
	case found == Reached:
		delete(m.lastWords, member)
	case found == Untested:
		w.busy, w.due = false, now.Add(2*w.period)
	default:
		m.give(Order{Action: ConvictDead, Member: member, Deadline: now.Add(w.limit)})
	}
}

// DeadConvicted takes the result of a ConvictDead order. A write that has failed is made again only after a new
// test. The first has little time, since one that meets an election is lost without an answer.
func (m *Machine) DeadConvicted(now time.Time, member int, err error) {
	switch w := m.lastWords[member]; {
	case w == nil:
	case err == nil:
		delete(m.lastWords, member)
	default:
		w.busy, w.due, w.limit = false, now.Add(w.limit/8), min(w.limit*3/2, HearingTime(m.ttl))
	}
}
