package rules

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/testing/agenda"
)

// model runs every member's Machine against a simulated etcd and network, in simulated time. It only carries
// out orders, and decides nothing.
type model struct {
	agenda  agenda.Agenda
	random  *rand.Rand
	members []*modelMember
	// apart says which members the network keeps from each other.
	apart func(a, b int) bool
	// proxied says between which members a proxy takes connections, and passes nothing on.
	proxied func(a, b int) bool
	// resets has the network close the links that it breaks, and translated leaves the members without lifelines.
	resets, translated bool
	// sparse has a member talk only to the next, and not to every other.
	sparse bool

	etcdDown    bool
	log         []roster.Event // an event's revision is its position, from 1
	leases      map[int]time.Time
	failed      map[int]bool
	restoredAt  map[int]int64
	lastDispute int64
	testimonies map[int]roster.Testimony
}

type modelMember struct {
	*Machine
	m                             *model
	killed, frozen, cutOff, ended bool
	mute                          bool // it never testifies
	seen                          int
	renewAt                       time.Time
	lifelines                     map[int]bool
	modelCost
}

// modelCost is what a member has asked of etcd in disputes and deaths, and how many have tested it, and when.
type modelCost struct {
	calls, keysRead int
	testedAt        []time.Time
}

const (
	modelTTL  = 3 * time.Second
	modelTick = 40 * time.Millisecond
)

func newModel(size int, random *rand.Rand) *model {
	m := &model{
		random: random, apart: side(), proxied: side(),
		leases: map[int]time.Time{}, failed: map[int]bool{}, restoredAt: map[int]int64{}, testimonies: map[int]roster.Testimony{},
	}
	for number := range size {
		p := &modelMember{Machine: New(number, size, modelTTL, m.now()), m: m, lifelines: map[int]bool{}}
		m.members, m.leases[number] = append(m.members, p), m.now().Add(modelTTL)
		m.after(m.upTo(modelTick), p.tick)
	}
	m.after(m.upTo(time.Second/2), m.scanLeases)
	return m
}

func (m *model) now() time.Time                     { return time.Unix(1, m.agenda.Now) }
func (m *model) after(d time.Duration, act func())  { m.agenda.After(int64(d), act) }
func (m *model) upTo(d time.Duration) time.Duration { return time.Duration(m.random.Int64N(int64(d))) }
func (m *model) revision() int64                    { return int64(len(m.log)) }
func (m *model) leased(member int) bool             { return !m.leases[member].IsZero() }

func (m *model) record(e roster.Event) {
	e.Revision = m.revision() + 1
	m.log = append(m.log, e)
}

func (m *model) scanLeases() {
	for member := range m.members {
		if !m.etcdDown && m.leased(member) && m.now().After(m.leases[member]) {
			delete(m.leases, member)
			m.record(roster.Event{Kind: roster.Expired, Member: member})
		}
	}
	m.after(time.Second/2, m.scanLeases)
}

// outage stops etcd. After an election it extends every lease; after a freeze it finds them overdue.
func (m *model) outage(length time.Duration, election bool) {
	m.etcdDown = true
	m.after(length, func() {
		m.etcdDown = false
		for member := range m.leases {
			if election {
				m.leases[member] = m.now().Add(modelTTL + time.Second)
			}
		}
	})
}

func (m *model) convict(members ...int) {
	for _, member := range members {
		m.failed[member] = true
		delete(m.leases, member)
		m.record(roster.Event{Kind: roster.Convicted, Member: member})
	}
}

func (p *modelMember) running() bool  { return !p.killed && !p.frozen && !p.ended }
func (p *modelMember) hasEtcd() bool  { return p.running() && !p.cutOff && !p.m.etcdDown }
func (p *modelMember) mayWrite() bool { return p.hasEtcd() && !p.m.failed[p.self] }

// reaches is the kernel's answer, which a frozen process gives too.
func (p *modelMember) reaches(other int) bool {
	q := p.m.members[other]
	return other == p.self || !q.killed && !q.ended && !p.m.apart(p.self, other) && !p.m.apart(other, p.self)
}

// answers is the process's own answer.
func (p *modelMember) answers(other int) bool {
	return p.reaches(other) && !p.m.members[other].frozen && !p.m.proxied(p.self, other) && !p.m.proxied(other, p.self)
}

// probe gives an answer at once, and a silence after the window, unless the answer has come by then.
func (p *modelMember) probe(answers func() bool, window time.Duration, then func(answered bool)) {
	if answers() {
		p.after(time.Millisecond, func() { then(true) })
	} else {
		p.after(window, func() { then(answers()) })
	}
}

func side(members ...int) func(a, b int) bool {
	return func(a, b int) bool { return slices.Contains(members, a) && !slices.Contains(members, b) }
}

func pair(x, y int) func(a, b int) bool { return func(a, b int) bool { return a == x && b == y } }

// after gives the machine an input, unless its process has stopped by then.
func (p *modelMember) after(d time.Duration, input func()) {
	p.m.after(d, func() {
		if p.running() {
			input()
			p.runOrders()
		}
	})
}

func (p *modelMember) tick() {
	m, now := p.m, p.m.now()
	m.after(modelTick/2+m.upTo(modelTick), p.tick)
	for ; p.hasEtcd() && p.seen < len(m.log); p.seen++ {
		if e := m.log[p.seen]; e.Kind != roster.Convicted {
			p.Learn(now, e)
		} else if p.ended = e.Member == p.self; !p.ended {
			p.Convicted(e.Member)
		}
	}
	if p.mayWrite() && (p.leaseless || !now.Before(p.renewAt)) {
		if !m.leased(p.self) {
			p.LeaseLost()
			m.record(roster.Event{Kind: roster.Restored, Member: p.self})
			m.restoredAt[p.self] = m.revision()
		}
		m.leases[p.self], p.renewAt = now.Add(modelTTL), now.Add(RenewalPeriod(modelTTL))
		p.Renewed(now)
	}
	if !p.running() {
		return
	}
	first, end := 0, len(m.members)
	if m.sparse {
		first = (p.self + 1) % end
		end = first + 1
	}
	for other := first; other < end; other++ {
		if p.answers(other) {
			p.Cleared(other)
		} else if p.suspicions[other] == nil && !p.failed[other] {
			p.Suspected(now, other, m.members[other].killed && !m.apart(other, p.self) || m.resets)
		}
	}
	for _, other := range p.Watched() {
		if p.lifelines[other] && m.members[other].killed && !m.apart(p.self, other) && !m.apart(other, p.self) {
			delete(p.lifelines, other)
			p.HeardLastWord(now, other, time.Millisecond)
		} else if !m.translated && p.answers(other) {
			p.lifelines[other] = true
		}
	}
	p.runOrders()
}

func (p *modelMember) runOrders() {
	orders, _ := p.Next(p.m.now()) // the next tick stands for the time to wake
	for _, o := range orders {
		p.carryOut(o)
	}
}

// callEtcd makes a call as soon as etcd answers this member, or fails it at the deadline, if there is one.
func (p *modelMember) callEtcd(deadline time.Time, call func(err error)) {
	p.calls++
	p.after(time.Millisecond, func() {
		switch {
		case !deadline.IsZero() && p.m.now().After(deadline):
			call(context.DeadlineExceeded)
		case p.mayWrite():
			call(nil)
		default:
			p.after(modelTick, func() { p.callEtcd(deadline, call) })
		}
	})
}

func (p *modelMember) carryOut(o Order) {
	m := p.m
	switch o.Action {
	case ProbeAccused:
		p.probe(func() bool { return p.answers(o.Member) }, ProbeWindow(modelTTL), func(answered bool) { p.Probed(m.now(), o, answered) })
	case ConvictAccused:
		if p.mayWrite() && m.leased(p.self) && !m.leased(o.Member) && !m.failed[o.Member] && m.restoredAt[o.Member] <= o.Revision {
			m.convict(o.Member)
		} else {
			p.Dismissed(m.now(), o)
		}
	case RecordReport:
		p.callEtcd(time.Time{}, func(error) {
			if !m.failed[o.Member] {
				m.convict(o.Member)
			}
		})
	case LookForPeers:
		p.ended = p.Looked(m.now(), slices.ContainsFunc(p.Peers(), p.reaches))
	case TestReach:
		p.testReach(o)
	case ConfirmDeath:
		p.probe(func() bool { return p.reaches(o.Member) }, time.Duration(o.Attempts)*o.Period, func(reached bool) {
			p.Confirmed(m.now(), o.Member, map[bool]Finding{true: Reached}[reached])
		})
	case ConvictDead:
		p.callEtcd(o.Deadline, func(err error) {
			if err == nil && !m.failed[o.Member] {
				m.convict(o.Member)
			}
			p.DeadConvicted(m.now(), o.Member, err)
		})
	case DialAccuser: // no fault here is one-sided
	default:
		p.callEtcd(o.Deadline, func(err error) { p.inEtcd(o, err) })
	}
}

func (p *modelMember) testReach(o Order) {
	tested := p.m.members[o.Member]
	tested.testedAt = append(tested.testedAt, p.m.now())
	works := func() bool { return p.answers(o.Member) || !o.Strict && p.reaches(o.Member) }
	p.probe(works, time.Duration(o.Attempts)*AttemptPeriod(modelTTL), func(reached bool) {
		found := Unreached
		if reached {
			found = Reached
		}
		p.Tested(p.m.now(), o, found)
	})
}

// inEtcd stands for the roster's transactions on disputes. With an error it changes nothing.
func (p *modelMember) inEtcd(o Order, err error) {
	m := p.m
	switch o.Action {
	case OpenDispute:
		if err == nil && m.lastDispute > o.Revision {
			err = roster.ErrConflict
		} else if err == nil {
			m.record(roster.Event{Kind: roster.Disputed, Dispute: o.Dispute})
			m.lastDispute = m.revision()
		}
		p.Opened(m.now(), m.lastDispute, err)
	case Testify:
		if err == nil && !p.mute {
			m.testimonies[p.self] = o.Testimony
		}
	case ReadTestimony:
		h := roster.Hearing{Revision: m.revision(), Testimonies: maps.Clone(m.testimonies), Failed: maps.Clone(m.failed), Leased: map[int]bool{}}
		maps.DeleteFunc(h.Testimonies, func(_ int, t roster.Testimony) bool { return t.Dispute != o.Revision })
		for member := range m.leases {
			h.Leased[member] = true
		}
		if sample := o.Dispute.Sample(); sample != nil {
			maps.DeleteFunc(h.Testimonies, func(member int, _ roster.Testimony) bool { return !slices.Contains(sample, member) })
			for _, names := range []map[int]bool{h.Leased, h.Failed} {
				maps.DeleteFunc(names, func(member int, _ bool) bool { return !slices.Contains(sample, member) })
			}
		}
		p.keysRead += len(h.Testimonies) + len(h.Leased) + len(h.Failed)
		p.Heard(m.now(), h, err)
	case ConvictLosers:
		if err == nil && !slices.ContainsFunc(m.log[o.Revision:], func(e roster.Event) bool { return e.Kind == roster.Convicted }) {
			m.convict(o.Losers...)
		}
		p.LosersConvicted(m.now())
	default:
	}
}
