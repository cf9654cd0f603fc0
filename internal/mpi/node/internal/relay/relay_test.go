package relay

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
)

// job plays members in rounds, each as long as a message takes.
type job struct {
	members  []*member
	flying   []message
	messages int
}

type message struct {
	from, to int
	verdicts []fault.Verdict
}

type member struct {
	*job
	*Relay
	links    map[int]bool
	verdicts []fault.Verdict
	failed   map[int]bool
	dead     bool
	dials    int
}

func newJob(size int, linked func(a, b int) bool) *job {
	j := &job{}
	for a := range size {
		m := &member{job: j, links: map[int]bool{}, failed: map[int]bool{}}
		for b := range size {
			if a != b && linked(min(a, b), max(a, b)) {
				m.links[b] = true
			}
		}
		m.Relay, j.members = New(m, a), append(j.members, m)
	}
	return j
}

func (m *member) Verdicts() []fault.Verdict { return slices.Clone(m.verdicts) }

func (m *member) Successor() int {
	next := (m.self + 1) % len(m.members)
	for m.failed[next] {
		next = (next + 1) % len(m.members)
	}
	return next
}

func (m *member) Failed(other int) bool { return m.failed[other] }

func (m *member) Ring() []int {
	ring := make([]int, len(m.members))
	for other := range ring {
		ring[other] = other
	}
	return ring
}

func (m *member) Contacts() []int {
	return slices.DeleteFunc(m.Ring(), func(other int) bool { return m.failed[other] || !m.links[other] })
}

func (m *member) Tell(to int, verdicts []fault.Verdict) {
	if !m.links[to] {
		m.dials++
		m.links[to], m.members[to].links[m.self] = true, true
	}
	m.messages++
	m.flying = append(m.flying, message{m.self, to, verdicts})
}

func (m *member) learn(dead, informant int, recorded bool) {
	if v := (fault.Verdict{Member: dead, Cause: fault.Exited}); !m.failed[dead] && !m.dead {
		m.failed[dead], m.verdicts = true, append(m.verdicts, v)
		m.Learn(v, informant, recorded)
	}
}

// kill ends a member, with its messages. The next live one sees it.
func (j *job) kill(victim int) {
	j.members[victim].dead = true
	j.flying = slices.DeleteFunc(j.flying, func(m message) bool { return m.from == victim })
	// A verdict that only the victim had is found again.
	for dead, m := range j.members {
		if m.dead && !slices.ContainsFunc(j.members, func(m *member) bool { return !m.dead && m.failed[dead] }) {
			witness := dead
			for j.members[witness].dead {
				witness = (witness + 1) % len(j.members)
			}
			j.members[witness].learn(dead, Nobody, false)
		}
	}
}

// round reports whether anything was sent.
func (j *job) round(tick bool) bool {
	for _, m := range j.members {
		if !m.dead {
			if m.Flush(); tick {
				m.Tick()
			}
		}
	}
	flying := j.flying
	j.flying = nil
	for _, message := range flying {
		for _, v := range message.verdicts {
			j.members[message.to].learn(v.Member, message.from, false)
		}
	}
	return len(flying) > 0
}

// seeSuccessors has each member find a dead successor, and reports whether any has.
func (j *job) seeSuccessors() (seen bool) {
	for _, m := range j.members {
		if next := m.Successor(); !m.dead && j.members[next].dead {
			m.learn(next, Nobody, false)
			seen = true
		}
	}
	return seen
}

// ignorant returns a live member that lacks a verdict, or Nobody.
func (j *job) ignorant() int {
	dead := 0
	for _, m := range j.members {
		if m.dead {
			dead++
		}
	}
	return slices.IndexFunc(j.members, func(m *member) bool { return !m.dead && len(m.verdicts) < dead })
}

func noLinks(int, int) bool  { return false }
func allLinks(int, int) bool { return true }

func TestAllLearnEveryVerdictWithoutEtcdWhoeverDiesMeanwhile(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		size, density := 2+dice.IntN(60), dice.Float64()*float64(dice.IntN(2))
		j := newJob(size, func(int, int) bool { return dice.Float64() < density })
		for _, victim := range dice.Perm(size)[:1+dice.IntN(size-1)] {
			j.kill(victim)
			for range dice.IntN(3) {
				j.round(false)
			}
		}
		for rounds := 0; j.round(false) || j.seeSuccessors(); rounds++ {
			if rounds > size*size {
				t.Fatalf("seed %d: the messages do not end", seed)
			}
		}
		if m := j.ignorant(); m != Nobody {
			t.Fatalf("seed %d: member %d knows only %v", seed, m, j.members[m].verdicts)
		}
	}
}

func TestTheCostIsLogarithmic(t *testing.T) {
	const size, lost = 256, 32
	logarithm := bits.Len(size)
	for name, c := range map[string]struct {
		linked               func(a, b int) bool
		tick                 bool
		mostRounds, mostDial int
	}{
		"all pairs":          {allLinks, false, logarithm, 0},
		"a star, no etcd":    {func(a, _ int) bool { return a == 0 }, true, 2 * logarithm, 2 * logarithm},
		"no links, nor etcd": {noLinks, true, 3 * logarithm, 2 * logarithm},
	} {
		j := newJob(size, c.linked)
		for i := range lost {
			j.kill(1 + 3*i)
		}
		rounds := 0
		for ; j.ignorant() != Nobody; rounds++ {
			if j.round(c.tick); rounds == c.mostRounds {
				t.Fatalf("%s: after %d rounds member %d lacks a verdict", name, rounds, j.ignorant())
			}
		}
		if each := j.messages / size; each > 2*logarithm*rounds {
			t.Errorf("%s: %d messages from each member in %d rounds", name, each, rounds)
		}
		for _, m := range j.members {
			if m.dials > c.mostDial {
				t.Fatalf("%s: member %d makes %d links", name, m.self, m.dials)
			}
		}
	}
}

func TestVerdictsFromEtcdCostOneMessageAndReachAMemberWithoutIt(t *testing.T) {
	const size, lost, cutOff = 100, 10, 50
	j := newJob(size, allLinks)
	for victim := range lost {
		j.members[victim].dead = true
	}
	for _, m := range j.members {
		for victim := range lost {
			if m.self != cutOff {
				m.learn(victim, Nobody, true)
			}
		}
	}
	if j.round(false) {
		t.Error("a verdict from etcd is sent before the successor can have seen it there")
	}
	if j.round(true); j.messages != size-lost-1 || j.ignorant() != Nobody {
		t.Errorf("after %d messages, member %d lacks a verdict", j.messages, j.ignorant())
	}
}

func TestNoLinkIsMadeForAVerdictThatEtcdShowsInTime(t *testing.T) {
	j := newJob(100, func(a, b int) bool { return b == a+1 })
	m := j.members[10]
	m.learn(70, Nobody, false)
	m.Flush()
	m.Tick()
	m.Recorded(70)
	if m.Tick(); m.dials != 0 || m.NeedsTick() {
		t.Errorf("it has made %d links, and needs a tick: %v", m.dials, m.NeedsTick())
	}
}
