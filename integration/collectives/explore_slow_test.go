//go:build slow

package collectives

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/coll/colltest"
)

// TestSlowEveryKillPointOfEveryAlgorithm has nobody revoke. Each survivor must still come back, with the
// whole result or with the failure.
func TestSlowEveryKillPointOfEveryAlgorithm(t *testing.T) {
	twoHosts, roomy := []int{0, 1, 0, 1, 1}, make([]int, 5)
	for name, tc := range map[string]struct {
		kind         coll.Kind
		ranks, count int
		hosts        []int
	}{
		"Barrier": {coll.Barrier, 5, 0, roomy}, "Barrier by star": {coll.Barrier, 4, 0, nil}, "Scan": {coll.Scan, 4, 3, nil}, "Exscan": {coll.Exscan, 4, 3, nil},
		"Bcast by tree": {coll.Bcast, 5, 3, nil}, "Bcast in pieces": {coll.Bcast, 5, 33000, nil}, "Bcast by host": {coll.Bcast, 5, 3, twoHosts},
		"Reduce by tree": {coll.Reduce, 5, 3, nil}, "Reduce in pieces": {coll.Reduce, 3, 25000, nil}, "Reduce by host": {coll.Reduce, 5, 3, twoHosts},
		"Allreduce by doubling": {coll.Allreduce, 5, 3, roomy}, "Allreduce by halving": {coll.Allreduce, 5, 20000, nil},
		"Allreduce by star": {coll.Allreduce, 4, 3, nil}, "Allreduce directly": {coll.Allreduce, 3, 25000, nil},
		"Allreduce by host":     {coll.Allreduce, 5, 3, twoHosts},
		"ReduceScatter by tree": {coll.ReduceScatter, 4, 3, nil}, "ReduceScatter pairwise": {coll.ReduceScatter, 4, 5000, nil},
		"Gather by tree": {coll.Gather, 5, 3, nil}, "Gather direct": {coll.Gather, 4, 5000, nil}, "Gatherv": {coll.Gatherv, 4, 3, nil},
		"Scatter by tree": {coll.Scatter, 5, 3, nil}, "Scatter direct": {coll.Scatter, 4, 5000, nil}, "Scatterv": {coll.Scatterv, 4, 3, nil},
		"Allgather": {coll.Allgather, 5, 3, roomy}, "Allgather by star": {coll.Allgather, 4, 3, nil}, "Allgatherv": {coll.Allgatherv, 4, 5000, nil},
		"Alltoall by Bruck": {coll.Alltoall, 9, 2, nil}, "Alltoall direct": {coll.Alltoall, 4, 5000, nil}, "Alltoallv": {coll.Alltoallv, 4, 3, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := colltest.Case{Kind: tc.kind, Ranks: tc.ranks, Count: tc.count}
			if c.Rooted() {
				c.Root = 1
			}
			var options []chaos.Option
			if tc.hosts != nil {
				options = append(options, chaos.OnHosts(tc.hosts...))
			}
			var failures, calls atomic.Int64
			chaos.Explore(t, tc.ranks, func(ctx context.Context, job *ft.Job) error {
				err := perform(ctx, job.World(), c, calls.Add(1)%2 == 0)
				if errors.Is(err, ft.ErrProcFailed) {
					failures.Add(1)
					return nil
				}
				return err
			}, options...)
			if failures.Load() == 0 {
				t.Error("no death fell inside the collective")
			}
		})
	}
}
