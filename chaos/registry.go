package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// registry does for a run in one process what etcd and a launcher do for a real one.
type registry struct {
	run   roster.Run
	ranks int

	mu         sync.Mutex
	changed    sync.Cond
	cards      [][]byte
	linkEnds   int
	verdicts   []fault.Verdict
	news       []func(roster.Observer) // all that there has been
	poolEvents int
	claimed    []uint64 // contexts
	cause      error    // why the job has ended
}

func newRegistry(ranks, spares int) *registry {
	r := &registry{ranks: ranks, cards: make([][]byte, ranks+spares), run: roster.Run{Supervised: true, Spares: spares}}
	r.changed.L = &r.mu
	_, _ = rand.Read(r.run.ID[:]) // never fails
	_, _ = rand.Read(r.run.Secret[:])
	return r
}

func (r *registry) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.changed.Broadcast()
}

func (r *registry) enrol(_ context.Context, cfg detector.Config) (comm.Membership, error) {
	return &membership{registry: r, member: cfg.Rank, card: cfg.Card, exchange: cfg.Exchange}, nil
}

func (r *registry) awaitLinkEnds(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.linkEnds < n && r.cause == nil {
		r.changed.Wait()
	}
}

func (r *registry) causeOf(member int) fault.Cause {
	if i := slices.IndexFunc(r.verdicts, func(v fault.Verdict) bool { return v.Member == member }); i >= 0 {
		return r.verdicts[i].Cause
	}
	return 0
}

func (r *registry) verdict(member int) fault.Cause {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.causeOf(member)
}

func (r *registry) convict(writer int, v fault.Verdict) {
	r.update(func() {
		if r.cause == nil && r.causeOf(writer) == 0 && r.causeOf(v.Member) == 0 {
			r.verdicts = append(r.verdicts, v)
			r.news = append(r.news, func(o roster.Observer) { o.Convicted(v) })
		}
	})
}

func (r *registry) end(cause error) {
	r.update(func() {
		if r.cause == nil {
			r.cause = cause
		}
	})
}

// membership is one member's comm.Membership.
type membership struct {
	*registry
	member    int
	card      []byte
	exchange  *directory.Exchange
	stopped   bool
	observing sync.WaitGroup
}

func (m *membership) Run() roster.Run { return m.run }
func (m *membership) Member() int     { return m.member }

// Reached has nothing to do: links in memory break only when a rank ends.
func (m *membership) Reached(int, fault.Reach) {}

func (m *membership) WithdrawNotice() {}

func (m *membership) Report(v fault.Verdict, _ bool) { m.convict(m.member, v) }

func (m *membership) Form(context.Context) ([][]byte, error) {
	m.update(func() {
		m.cards[m.member] = m.card
		if m.member >= m.ranks {
			m.poolEvents++
			m.news = append(m.news, func(o roster.Observer) { o.Arrived(roster.Spare{Member: m.member, Asked: m.member, Card: m.card}) })
		}
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	for slices.ContainsFunc(m.cards, func(card []byte) bool { return card == nil }) {
		if m.cause != nil {
			return nil, m.cause
		}
		m.changed.Wait()
	}
	m.exchange.Hold(directory.Of(m.cards[:m.ranks]))
	return nil, nil
}

func (m *membership) Claim(_ context.Context, c roster.Claim, known int) (err error) {
	m.update(func() {
		switch cause := m.causeOf(m.member); {
		case cause != 0:
			err = fault.Fenced{Cause: cause}
		case m.cause != nil || slices.Contains(m.claimed, c.Context):
		case known != m.poolEvents:
			err = roster.ErrConflict
		default:
			m.poolEvents++
			m.claimed = append(m.claimed, c.Context)
			m.news = append(m.news, func(o roster.Observer) { o.Claimed(c) })
		}
	})
	return err
}

func (m *membership) Observe(o roster.Observer) {
	m.mu.Lock()
	past := m.news
	m.mu.Unlock()
	for _, tell := range past {
		tell(o)
	}
	m.observing.Go(func() {
		for told := len(past); ; told++ {
			tell, last := m.next(told)
			tell(o)
			if last {
				return
			}
		}
	})
}

// next waits for the news after that already told, for the end, or for Stop.
func (m *membership) next(told int) (tell func(roster.Observer), last bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; !m.stopped; m.changed.Wait() {
		if told < len(m.news) {
			return m.news[told], false
		}
		if cause := m.cause; cause != nil {
			return func(o roster.Observer) { o.Ended(cause) }, true
		}
	}
	return func(roster.Observer) {}, true
}

func (m *membership) Stop() {
	m.update(func() { m.stopped = true })
	m.observing.Wait()
}

func (m *membership) Finish(context.Context) error {
	m.Stop()
	m.end(roster.ErrFinished)
	return nil
}

func (m *membership) Leave(context.Context) error {
	m.Stop()
	m.convict(m.member, fault.Verdict{Member: m.member, Cause: fault.Left})
	return nil
}

func (m *membership) Abort(_ context.Context, reason string) error {
	if cause := m.verdict(m.member); cause != 0 {
		return fault.Fenced{Cause: cause}
	}
	m.Stop()
	m.end(fmt.Errorf("%w by rank %d: %s", fault.ErrAborted, m.member, reason))
	return nil
}
