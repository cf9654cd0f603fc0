package windows

import (
	"errors"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// Writers move a unit between two ranks, which they lock in rank order. Readers under LockAll must neither deadlock
// with them nor see a move half made.
func TestLockAllAmongWritersThatLockInRankOrder(t *testing.T) {
	const ranks, rounds = 4, 100
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: ranks}, func(r *ranktest.Rank) {
		x := expose(r, 1, false)
		for round := range rounds {
			if r.Rank%2 == 1 {
				from := round % (ranks - 1)
				r.Must(errors.Join(
					x.Lock(r.Ctx, from, ft.Exclusive), x.Accumulate(ft.Slice([]int64{-1}), from, 0, ft.Sum),
					x.Lock(r.Ctx, from+1, ft.Exclusive), x.Accumulate(ft.Slice([]int64{1}), from+1, 0, ft.Sum),
					x.Unlock(r.Ctx, from), x.Unlock(r.Ctx, from+1)))
				continue
			}
			var seen [ranks]int64
			r.Must(x.LockAll(r.Ctx))
			for target := range ranks {
				r.Must(x.Get(ft.Value(&seen[target]), target, 0))
			}
			r.Must(x.UnlockAll(r.Ctx))
			if seen[0]+seen[1]+seen[2]+seen[3] != 0 {
				r.Fatalf("round %d saw %v", round, seen)
			}
		}
		x.close(r)
	})
}
