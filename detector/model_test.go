package detector

import (
	"maps"
	"math/rand/v2"
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/testing/sim"
)

// model runs the production judge, arbiter and ruling of every member against a simulated etcd and
// network, in simulated time.
type model struct {
	agenda  sim.Agenda
	random  *rand.Rand
	members []*modelMember
	// apart says which members the network keeps from each other.
	apart func(a, b int) bool

	etcdDown    bool
	log         []roster.Event // an event's revision is its position, from 1
	leases      map[int]time.Time
	failed      map[int]bool
	restoredAt  map[int]int64
	lastDispute int64
	testimonies map[int]roster.Testimony
}

type modelMember struct {
	*arbiter
	m                             *model
	killed, frozen, cutOff, ended bool
	seen                          int
	renewAt                       time.Time
}

const (
	modelTTL  = 3 * time.Second
	modelTick = 40 * time.Millisecond
)

func newModel(size int, random *rand.Rand) *model {
	m := &model{
		random: random, apart: func(int, int) bool { return false },
		leases: map[int]time.Time{}, failed: map[int]bool{}, restoredAt: map[int]int64{}, testimonies: map[int]roster.Testimony{},
	}
	for number := range size {
		p := &modelMember{arbiter: newArbiter(newJudge(number, size, modelTTL, m.now())), m: m}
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

// probe gives an answer at once, and a silence after the window, unless the answer has come by then.
func (p *modelMember) probe(answers func() bool, window time.Duration, then func(answered bool)) {
	if answers() {
		p.m.after(time.Millisecond, func() { then(true) })
	} else {
		p.m.after(window, func() { then(answers()) })
	}
}

func (p *modelMember) dial(other, dialAttempts int, then func(reached bool)) {
	p.probe(func() bool { return p.reaches(other) }, time.Duration(dialAttempts)*attemptPeriod(modelTTL), then)
}

func (p *modelMember) tick() {
	m, now := p.m, p.m.now()
	m.after(modelTick/2+m.upTo(modelTick), p.tick)
	for ; p.hasEtcd() && p.seen < len(m.log); p.seen++ {
		p.learn(m.log[p.seen])
	}
	if p.mayWrite() && (p.leaseless || !now.Before(p.renewAt)) {
		if !m.leased(p.self) {
			p.leaseLost()
			m.record(roster.Event{Kind: roster.Restored, Member: p.self})
			m.restoredAt[p.self] = m.revision()
		}
		m.leases[p.self], p.renewAt = now.Add(modelTTL), now.Add(renewalPeriod(modelTTL))
		p.renewed(now)
	}
	if !p.running() {
		return
	}
	// Every member talks to every other.
	for other, q := range m.members {
		if p.reaches(other) && !q.frozen {
			p.cleared(other)
		} else if p.suspicions[other] == nil && !p.failed[other] {
			p.suspected(now, other, q.killed)
		}
	}
	orders, _ := p.next(now)
	for _, o := range orders {
		p.carryOut(o)
	}
}

func (p *modelMember) learn(e roster.Event) {
	switch e.Kind {
	case roster.Expired:
		p.expired(p.m.now(), e.Member, e.Revision)
	case roster.Restored:
		p.restored(e.Member, e.Revision)
	case roster.Convicted:
		p.ended = e.Member == p.self
		p.convicted(e.Member)
		p.allowNextDispute()
	case roster.Disputed:
		p.disputed(p.m.now(), e.Revision)
		p.testify(e.Dispute, e.Revision)
	}
}

func (p *modelMember) testify(d roster.Dispute, revision int64) {
	t, left := roster.Testimony{Dispute: revision}, 2
	answer := func(field *bool) func(bool) {
		return func(reached bool) {
			if *field, left = reached, left-1; left == 0 && p.mayWrite() {
				p.m.testimonies[p.self] = t
			}
		}
	}
	p.dial(d.Accused, witnessAttempts, answer(&t.Accused))
	if d.Urgent {
		answer(&t.Accuser)(false)
	} else {
		p.dial(d.Accuser, witnessAttempts, answer(&t.Accuser))
	}
}

func (p *modelMember) carryOut(o order) {
	m := p.m
	switch o.action {
	case probeAccused:
		answers := func() bool { return p.reaches(o.member) && !m.members[o.member].frozen }
		p.probe(answers, probeWindow(modelTTL), func(answered bool) { p.probed(m.now(), o, answered) })
	case convictAccused:
		if p.mayWrite() && m.leased(p.self) && !m.leased(o.member) && !m.failed[o.member] && m.restoredAt[o.member] <= o.revision {
			m.convict(o.member)
		} else {
			p.dismissed(m.now(), o)
		}
	case lookForPeers:
		found := false
		for other := range m.members {
			found = found || other != p.self && !p.failed[other] && p.reaches(other)
		}
		p.ended = p.looked(m.now(), found)
	case disputeLink:
		p.dial(o.member, o.dialAttempts(), func(reached bool) {
			if reached || !p.mayWrite() || m.lastDispute > o.revision {
				p.disputeEnded(m.now(), o, false)
				return
			}
			d := roster.Dispute{Accuser: p.self, Accused: o.member, Urgent: o.urgent}
			m.record(roster.Event{Kind: roster.Disputed, Dispute: d})
			m.lastDispute = m.revision()
			p.hear(o, d, m.revision(), m.now().Add(hearingTime(modelTTL)))
		})
	case recordReport:
	}
}

func (p *modelMember) hear(o order, d roster.Dispute, revision int64, deadline time.Time) {
	m := p.m
	h := roster.Hearing{Testimonies: maps.Clone(m.testimonies), Failed: maps.Clone(m.failed), Leased: map[int]bool{}}
	maps.DeleteFunc(h.Testimonies, func(_ int, t roster.Testimony) bool { return t.Dispute != revision })
	for member := range m.leases {
		h.Leased[member] = true
	}
	conclude := func(losers []int) {
		if p.mayWrite() && len(m.failed) == len(h.Failed) && p.suspicions[o.member] != nil {
			m.convict(losers...)
		}
		p.disputeEnded(m.now(), o, true)
	}
	switch losers, decided := rule(d, &h, len(m.members), m.now().After(deadline)); {
	case !p.hasEtcd():
		conclude(nil)
	case !decided:
		m.after(attemptPeriod(modelTTL)/2, func() { p.hear(o, d, revision, deadline) })
	case o.urgent || losers == nil:
		conclude(losers)
	default:
		p.dial(o.member, witnessAttempts, func(reached bool) {
			if reached {
				losers = nil
			}
			conclude(losers)
		})
	}
}
