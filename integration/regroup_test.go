package integration

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// An outage is a detector that can be made to find etcd unreachable, and then writes no claim.
type outage struct {
	*detector.Detector
	sawSpare, away atomic.Bool
}

func (o *outage) option(cfg *comm.Config) error {
	cfg.Hooks.Enrol = func(ctx context.Context, cfg detector.Config) (_ comm.Membership, err error) {
		o.Detector, err = detector.Join(ctx, cfg)
		return o, err
	}
	return nil
}

func (o *outage) Observe(next roster.Observer) { o.Detector.Observe(spareSpotter{next, &o.sawSpare}) }

func (o *outage) Health() roster.Health { return roster.Health{Away: o.away.Load()} }

func (o *outage) Claim(ctx context.Context, claim roster.Claim, known int) error {
	if o.away.Load() {
		return context.DeadlineExceeded
	}
	return o.Detector.Claim(ctx, claim, known)
}

func TestAnOutageOfEtcdPutsOffGrowthAndHoldsUpNoRetirement(t *testing.T) {
	if !ranktest.InRank() {
		t.Parallel()
	}
	var o outage
	spec := ranktest.Spec{Ranks: 2, Spares: 1, Options: func(int) []ft.Option { return []ft.Option{o.option} }}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		p, retire := newPlayer(r), make(chan struct{})
		if !p.Job.Replacement() {
			p.Eventually("the spare", o.sawSpare.Load)
			o.away.Store(true)
		}
		var sizes []int
		_, err := resilient.Run(p.Ctx, p.w, resilient.Config{MaxRanks: 3, Retire: retire}, func(ctx context.Context, e *resilient.Epoch) error {
			step, _, err := e.Load(ctx)
			for step++; step <= 5 && err == nil; step++ {
				if step == 2 && p.me == 1 {
					close(retire)
				}
				o.away.Store(step < 4)
				sizes = append(sizes, e.Number(), e.Comm().Size())
				err = e.Save(ctx, step)
			}
			return err
		})
		if errors.Is(err, resilient.ErrRetired) {
			p.Must(p.Job.Leave(p.Ctx))
			return
		}
		if p.Must(err); p.me == 0 {
			p.sameInts("the epoch and size of each step", sizes, []int{0, 2, 0, 2, 1, 1, 1, 1, 2, 2})
		}
	})
}
