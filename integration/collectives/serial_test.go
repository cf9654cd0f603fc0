package collectives

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/coll/colltest"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var compose = ft.NewOp(colltest.Compose, false)

func buffer(v colltest.View) ft.Buffer { return ft.Strided(v.Memory, v.Count, 1, v.Stride) }

// forms returns a case's blocking call and its non-blocking one.
func forms(ctx context.Context, w *ft.Comm, c colltest.Case, a *colltest.Arguments) (func() error, func() ft.Request) {
	s, r, root, op := buffer(a.Send), buffer(a.Recv), c.Root, ft.Sum
	if c.Ordered {
		op = compose
	}
	switch sc, rc := a.SendCounts, a.RecvCounts; c.Kind {
	case coll.Bcast:
		return func() error { return w.Bcast(ctx, r, root) }, func() ft.Request { return w.Ibcast(r, root) }
	case coll.Reduce:
		return func() error { return w.Reduce(ctx, s, r, op, root) }, func() ft.Request { return w.Ireduce(s, r, op, root) }
	case coll.Allreduce:
		return func() error { return w.Allreduce(ctx, s, r, op) }, func() ft.Request { return w.Iallreduce(s, r, op) }
	case coll.ReduceScatter:
		return func() error { return w.ReduceScatter(ctx, s, r, sc, op) }, func() ft.Request { return w.IreduceScatter(s, r, sc, op) }
	case coll.Scan:
		return func() error { return w.Scan(ctx, s, r, op) }, func() ft.Request { return w.Iscan(s, r, op) }
	case coll.Exscan:
		return func() error { return w.Exscan(ctx, s, r, op) }, func() ft.Request { return w.Iexscan(s, r, op) }
	case coll.Gather:
		return func() error { return w.Gather(ctx, s, r, root) }, func() ft.Request { return w.Igather(s, r, root) }
	case coll.Gatherv:
		return func() error { return w.Gatherv(ctx, s, r, rc, root) }, func() ft.Request { return w.Igatherv(s, r, rc, root) }
	case coll.Scatter:
		return func() error { return w.Scatter(ctx, s, r, root) }, func() ft.Request { return w.Iscatter(s, r, root) }
	case coll.Scatterv:
		return func() error { return w.Scatterv(ctx, s, sc, r, root) }, func() ft.Request { return w.Iscatterv(s, sc, r, root) }
	case coll.Allgather:
		return func() error { return w.Allgather(ctx, s, r) }, func() ft.Request { return w.Iallgather(s, r) }
	case coll.Allgatherv:
		return func() error { return w.Allgatherv(ctx, s, r, rc) }, func() ft.Request { return w.Iallgatherv(s, r, rc) }
	case coll.Alltoall:
		return func() error { return w.Alltoall(ctx, s, r) }, func() ft.Request { return w.Ialltoall(s, r) }
	case coll.Alltoallv:
		return func() error { return w.Alltoallv(ctx, s, sc, r, rc) }, func() ft.Request { return w.Ialltoallv(s, sc, r, rc) }
	}
	return func() error { return w.Barrier(ctx) }, w.Ibarrier
}

// perform makes one call, and judges its buffers.
func perform(ctx context.Context, w *ft.Comm, c colltest.Case, blocking bool) error {
	a := &colltest.Arguments{}
	if c.Kind != coll.Barrier {
		a = c.At(w.Rank())
	}
	call, begin := forms(ctx, w, c, a)
	if !blocking {
		call = func() error { return ft.WaitAll(ctx, begin()) }
	}
	err := call()
	wrong := a.CheckSent()
	if err == nil {
		wrong = a.Check()
	}
	if wrong != nil {
		return fmt.Errorf("%v: %w", c, wrong)
	}
	return err
}

// sweep tries every form and root on small data. On more, which is so many elements in all, it takes
// turns with the roots.
func sweep(t *testing.T, ranks int, totals []int, hosts ...int) {
	options := func(int) []ft.Option {
		return []ft.Option{func(cfg *comm.Config) error {
			cfg.Hooks.Hosts = hosts
			return nil
		}}
	}
	// Each case makes megabytes of garbage, and collecting it at once would take most of the time.
	spec := ranktest.Spec{Ranks: ranks, Cores: []int{1, ranks}[ranks%2], Options: options, Env: []string{"GOGC=800"}, Timeout: 10 * time.Minute}
	ranktest.OnEachTransport(t, spec, func(r *ranktest.Rank) {
		turn := int(ranktest.Seed % 1000)
		for c := range colltest.Variants(ranks) {
			turn++
			for c.Root = 0; c.Root == 0 || c.Rooted() && c.Root < ranks; c.Root++ {
				for i, count := range append([]int{0, 3}, totals...) {
					if c.Count = count; i >= 2 && c.Blocked() {
						c.Count /= ranks
					}
					if i < 2 || !c.Rooted() || c.Root == turn%ranks {
						r.Must(perform(r.Ctx, r.World, c, (turn+c.Root+i)%2 == 0))
					}
				}
			}
		}
	})
}

func TestEveryCollectiveEqualsTheSerialAnswer(t *testing.T) {
	for _, ranks := range []int{1, 2, 4, 5} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) { sweep(t, ranks, []int{1500, 41003}) })
	}
}

func TestEveryCollectiveAcrossHosts(t *testing.T) { sweep(t, 5, []int{5001}, 0, 1, 0, 2, 1) }

func TestCollectivesAdvanceWhileTheCallerComputes(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 4}, func(r *ranktest.Rank) {
		c := colltest.Case{Kind: coll.Allreduce, Ranks: 4, Count: 1 << 18}
		a := c.At(r.Rank)
		request := r.World.Iallreduce(buffer(a.Send), buffer(a.Recv), ft.Sum)
		if r.Rank > 0 {
			r.AwaitNote("finished") // with no library call
		}
		r.Must(ft.WaitAll(r.Ctx, request))
		r.Note("finished", "")
		r.Must(a.Check())
	})
}

func TestManyCollectivesInFlight(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 5}, func(r *ranktest.Rank) {
		var requests []ft.Request
		var arguments []*colltest.Arguments
		for c := range colltest.Variants(5) {
			c.Count = 1 + len(requests)%3*3000
			a := c.At(r.Rank)
			_, begin := forms(r.Ctx, r.World, c, a)
			requests, arguments = append(requests, begin()), append(arguments, a)
		}
		r.Must(ft.WaitAll(r.Ctx, requests...))
		for _, a := range arguments {
			r.Must(a.Check())
		}
	})
}
