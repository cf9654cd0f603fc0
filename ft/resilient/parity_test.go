package resilient_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestParityOutlivesAnyTwoDeaths(t *testing.T) {
	const ranks = 5
	for second := range ranks {
		for first := range second {
			p := &program{Config: resilient.Config{Parity: 2}, steps: 2, afterSave: dieTogether(1, first, second)}
			p.run(t, ranks, chaos.Spares((first+second)%3))
			if p.loaded[len(p.loaded)-1] != 1 {
				t.Fatalf("without ranks %d and %d, loaded %v", first, second, p.loaded)
			}
		}
	}
}

func TestParityOutlivesWholeHostsAndNoMore(t *testing.T) {
	hosts := chaos.OnHosts(0, 1, 2, 3, 0, 1, 2, 3)
	p := &program{Config: resilient.Config{Parity: 1}, steps: 2, afterSave: dieTogether(1, 0, 4)}
	p.run(t, 8, hosts)
	p.afterSave, p.accept = dieTogether(1, 0, 1, 4, 5), only(resilient.ErrDataLost, "ranks 0-1,4-5 failed, which is too many for a parity of 1")
	p.run(t, 8, hosts)
}

// The parts are of many slices, of less than one shard, and empty.
func TestParityRebuildsPartsOfUnequalSizes(t *testing.T) {
	ends := []int{0, 300_001, 300_001, 300_002, 420_000, 420_100, 600_000}
	whole := ranktest.Fill(make([]uint64, ends[6]), 3)
	for _, victims := range [][]int{{0, 5}, {1, 2}, {3, 0}} {
		each(t, 6, resilient.Config{Parity: 2}, func(ctx context.Context, job *ft.Job, e *resilient.Epoch) error {
			if rank := e.Comm().Rank(); e.Number() == 0 {
				// The first two leave other bytes in the memory that the third uses.
				for step, words := range [][]uint64{ranktest.Fill(slices.Clone(whole), 4), ranktest.Fill(slices.Clone(whole), 5), whole} {
					if err := e.Save(ctx, step, resilient.Piece{Name: "a", Offset: ends[rank], Data: ft.Slice(words[ends[rank]:ends[rank+1]])}); err != nil {
						return err
					}
				}
				return dieTogether(0, victims...)(ctx, job, e, 0)
			}
			got := make([]uint64, len(whole))
			if _, _, err := e.Load(ctx, resilient.Piece{Name: "a", Data: ft.Slice(got)}); err != nil || slices.Equal(got, whole) {
				return err
			}
			return fmt.Errorf("without ranks %v the data has changed", victims)
		}, is(nil))
	}
}

func TestEveryKillPointWithParity(t *testing.T) {
	p := &program{Config: resilient.Config{Parity: 1}, steps: 2}
	t.Log(chaos.Explore(t, 3, p.main), "runs")
}
