package node

import (
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// How long a claim waits for a spare's sign of life.
const (
	// growProbeTimeout is the shorter, since nothing is lost by leaving a spare for the next Grow.
	growProbeTimeout    = 500 * time.Millisecond
	replaceProbeTimeout = time.Second
	// refusalGrace is for a spare that has registered, and is about to listen.
	refusalGrace = 200 * time.Millisecond
)

// spareProbe is the latest probe of a waiting spare. Nobody has a link to a spare, so its death may go
// unnoticed until its lease runs out.
type spareProbe struct {
	answeredAt time.Time
	overdueAt  time.Time // zero unless a probe is out
}

// responsive returns the waiting spares, less those that have left a probe unanswered for too long.
func (n *Node) responsive() []int {
	now := time.Now()
	return slices.DeleteFunc(slices.Clone(n.waiting), func(member int) bool {
		overdueAt := n.spare(member).overdueAt
		return !overdueAt.IsZero() && !now.Before(overdueAt)
	})
}

// probeSpares probes those of a claim's spares that have not answered since the call began. It returns when the
// first will be overdue, or zero if all have answered.
func (r *recruitment) probeSpares(spares []int) (overdueAt time.Time) {
	if r.order.children != nil {
		return overdueAt // they have answered the root, and this rank may not even have heard of them yet
	}
	n := r.n
	for _, member := range spares {
		if v := n.spare(member); r.probe(member) && (overdueAt.IsZero() || v.overdueAt.Before(overdueAt)) {
			overdueAt = v.overdueAt
		}
	}
	if len(n.responsive()) < len(n.waiting) {
		// Spares often fail together, and trying them one by one would take long.
		for _, member := range n.waiting {
			r.probe(member)
		}
	}
	return overdueAt
}

// probe reports whether the spare has yet to answer.
func (r *recruitment) probe(member int) bool {
	n := r.n
	spare := n.spare(member)
	if !spare.answeredAt.Before(r.began) {
		return false
	}
	if spare.overdueAt.IsZero() {
		spare.overdueAt = time.Now().Add(replaceProbeTimeout)
		if r.purpose == comm.Grow {
			spare.overdueAt = time.Now().Add(growProbeTimeout)
		}
		card := spare.card
		n.spareWorkers.Go(func() { n.probeSpare(member, card) })
	}
	return true
}

// probeSpare goes on until the spare answers or waits no longer, so that it holds up only one call. The
// caller holds no lock.
func (n *Node) probeSpare(member int, card []byte) {
	refusalsCountAt := time.Now().Add(refusalGrace)
	_ = backoff.Retry(func() error { // it fails only at the job's end
		err := n.mesh.Probe(n.Lifetime, credentials(n.detector.Run(), n.member), member, card)
		n.Engine.Lock()
		defer n.Engine.Unlock()
		n.probesEnded++
		n.Engine.Fire(&n.changed)
		spare := n.spare(member)
		if spare == nil {
			return nil // it has been forgotten
		}
		switch v := &spare.spareProbe; {
		case err == nil:
			*v = spareProbe{answeredAt: time.Now()}
		case !slices.Contains(n.waiting, member):
			*v, err = spareProbe{}, nil
		case !errors.Is(err, fault.ErrSlow) && refusalsCountAt.Before(v.overdueAt):
			v.overdueAt = refusalsCountAt
		}
		return err
	}, etcdclient.Pauses(n.Lifetime))
}
