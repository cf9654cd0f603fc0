package rules

import (
	"math/rand/v2"
	"slices"
	"time"
)

const ms = time.Millisecond

// world is a job, its network and its etcd, in steps of a millisecond.
type world struct {
	random  *rand.Rand
	now     time.Duration
	timeout time.Duration
	members []*member
	agenda  map[time.Duration][]func()

	passes   func(from, to int) bool // any packet
	udpLoss  float64
	etcdDown bool
	etcdLag  time.Duration // that a judge's call may take beyond the usual

	revision     int64
	summonses    map[int]int64
	verdicts     map[int]time.Duration
	transactions int // that convicted
	warnings     int
}

type member struct {
	*Machine
	w                      *world
	place                  Place
	stopped, starved, cut  bool // cut is from etcd
	next                   time.Duration
	datagrams, completions []func()
}

func newWorld(random *rand.Rand, timeout time.Duration, places []Place) *world {
	w := &world{
		random: random, timeout: timeout, agenda: map[time.Duration][]func(){}, passes: func(int, int) bool { return true },
		summonses: map[int]int64{}, verdicts: map[int]time.Duration{},
	}
	for _, place := range places {
		w.add(place, timeout)
	}
	return w
}

func (w *world) add(place Place, timeout time.Duration) int {
	self := len(w.members)
	m := &member{w: w, place: place, next: w.now + w.upTo(Period(timeout))}
	m.Machine = New(self, place, timeout, m)
	for other, o := range w.members {
		if _, failed := w.verdicts[other]; !failed {
			m.Joined(other)
			o.Joined(self)
		}
	}
	w.members = append(w.members, m)
	return self
}

func (m *member) Locate(other int) (Place, bool) { return m.w.members[other].place, true }

func (m *member) TimeoutOf(other int) time.Duration { return m.w.members[other].timeout }

func (m *member) Excused(other int) bool {
	o := m.w.members[other]
	return o.starved && o.place.Host == m.place.Host
}

func (m *member) runs() bool { return !m.stopped && !m.starved }

func (w *world) time() time.Time { return time.Unix(1, 0).Add(w.now) }

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(1+w.random.Int64N(int64(most/ms))) * ms
}

func (w *world) within(most time.Duration, event func()) {
	at := w.now + w.upTo(most)
	w.agenda[at] = append(w.agenda[at], event)
}

func (w *world) run(period time.Duration) {
	for end := w.now + period; w.now < end; w.now += ms {
		for _, event := range w.agenda[w.now] {
			event()
		}
		delete(w.agenda, w.now)
		for _, m := range w.members {
			if m.runs() && (w.now >= m.next || len(m.completions) > 0) {
				m.step()
			}
		}
	}
}

func (m *member) step() {
	inputs := slices.Concat(m.completions, m.datagrams)
	m.completions, m.datagrams = nil, nil
	for _, input := range inputs {
		input()
	}
	orders, next := m.Step(m.w.time())
	m.next = m.w.now + next.Sub(m.w.time()) + m.w.upTo(2*ms) - ms
	m.carryOut(orders)
}

func (m *member) complete(result func()) { m.completions = append(m.completions, result) }

func (m *member) carryOut(orders []Order) {
	w := m.w
	for _, o := range orders {
		switch o.Action {
		case Send:
			if to := w.members[o.Member]; w.passes(m.self, o.Member) && w.random.Float64() >= w.udpLoss {
				to.datagrams = append(to.datagrams, func() { to.Receive(w.time(), m.self, o.Note) })
			}
		case Probe:
			answered := w.members[o.Member].runs() && w.passes(m.self, o.Member) && w.passes(o.Member, m.self)
			wait := o.Timeout
			if answered {
				wait = 5 * ms
			}
			w.within(wait, func() { m.complete(func() { m.Probed(w.time(), o.Member, answered) }) })
		case Summon:
			w.within(5*ms+w.etcdLag, func() {
				revisions := w.summon(m, o.Members)
				m.complete(func() { m.Summoned(w.time(), o, revisions) })
			})
		case Convict:
			w.within(5*ms+w.etcdLag, func() {
				served := w.convict(m, o)
				m.complete(func() { m.Tried(o, served) })
			})
		case Warn:
			w.warnings++
		}
	}
}

func (w *world) serves(m *member) bool {
	_, fenced := w.verdicts[m.self]
	return !w.etcdDown && !m.cut && !fenced
}

func (w *world) summon(by *member, members []int) (revisions []int64) {
	if !w.serves(by) {
		return nil
	}
	w.revision++
	for _, accused := range members {
		if _, failed := w.verdicts[accused]; !failed && w.summonses[accused] == 0 {
			w.summonses[accused] = w.revision
			w.answer(accused)
		}
		revisions = append(revisions, w.summonses[accused])
	}
	return revisions
}

// answer is much slower than a judge's own calls, as on a busy machine.
func (w *world) answer(accused int) {
	w.within(60*ms, func() {
		if m := w.members[accused]; m.runs() && w.serves(m) {
			delete(w.summonses, accused)
		} else if w.summonses[accused] != 0 {
			w.answer(accused)
		}
	})
}

func (w *world) convict(by *member, o Order) (served bool) {
	if !w.serves(by) {
		return false
	}
	var convicts []int
	for i, accused := range o.Members {
		if _, failed := w.verdicts[accused]; failed {
			continue
		}
		if w.summonses[accused] != o.Revisions[i] {
			return true
		}
		convicts = append(convicts, accused)
	}
	w.transactions += min(1, len(convicts))
	for _, accused := range convicts {
		w.verdicts[accused] = w.now
		delete(w.summonses, accused)
		for _, m := range w.members {
			w.within(5*ms, func() { m.Failed(accused) })
		}
	}
	return true
}
