package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/comm"
	"github.com/muster-ft/muster/internal/fault"
)

// registry does for a run in one process what etcd and a launcher do for a real one.
type registry struct {
	run detector.Run

	mu       sync.Mutex
	changed  sync.Cond
	cards    [][]byte
	linkEnds int
	verdicts []fault.Verdict
	cause    error // why the job has ended
}

func newRegistry(size int) *registry {
	r := &registry{cards: make([][]byte, size)}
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
	return &membership{registry: r, member: cfg.Rank, card: cfg.Card}, nil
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
	stopped   bool
	observing sync.WaitGroup
}

func (m *membership) Run() detector.Run { return m.run }
func (m *membership) Supervised() bool  { return true }

// Suspect and Clear have nothing to do: links in memory break only when a rank ends.
func (m *membership) Suspect(int, bool) {}
func (m *membership) Clear(int)         {}

func (m *membership) Report(v fault.Verdict, _ bool) { m.convict(m.member, v) }

func (m *membership) Form(context.Context) ([][]byte, error) {
	m.update(func() { m.cards[m.member] = m.card })
	m.mu.Lock()
	defer m.mu.Unlock()
	for slices.ContainsFunc(m.cards, func(card []byte) bool { return card == nil }) {
		if m.cause != nil {
			return nil, m.cause
		}
		m.changed.Wait()
	}
	return m.cards, nil
}

func (m *membership) Observe(o detector.Observer) {
	m.observing.Go(func() {
		for told := 0; ; told++ {
			switch v, cause := m.news(told); {
			case v.Cause != 0:
				o.Convicted(v)
			case cause != nil:
				o.Ended(cause)
				return
			default:
				return
			}
		}
	})
}

// news waits for the verdict after those told, or for the end. It returns neither once stopped.
func (m *membership) news(told int) (fault.Verdict, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; !m.stopped; m.changed.Wait() {
		if told < len(m.verdicts) {
			return m.verdicts[told], nil
		}
		if m.cause != nil {
			return fault.Verdict{}, m.cause
		}
	}
	return fault.Verdict{}, nil
}

func (m *membership) Stop() {
	m.update(func() { m.stopped = true })
	m.observing.Wait()
}

func (m *membership) Finish(context.Context) error {
	m.Stop()
	m.end(detector.ErrFinished)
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
