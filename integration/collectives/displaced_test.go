package collectives

import (
	"errors"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestIndexedGivesDisplacements(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3}, func(r *ranktest.Rank) {
		counts, all := []int{1, 2, 3}, make([]int, 9)
		mine := slices.Repeat([]int{r.Rank + 1}, counts[r.Rank])
		r.Must(r.World.Allgatherv(r.Ctx, ft.Slice(mine), ft.Indexed(all, []int{8, 5, 1}, counts), counts))
		if !slices.Equal(all, []int{0, 3, 3, 3, 0, 2, 2, 0, 1}) {
			r.Errorf("got %v", all)
		}
	})
}

func TestAlltoallwTakesAnyTypesAndLayouts(t *testing.T) {
	const long = 50_000
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3}, func(r *ranktest.Rank) {
		// Each rank keeps a byte, sends floats to the next one, and nothing to the one before.
		next, before := (r.Rank+1)%3, (r.Rank+2)%3
		kept, floats := byte(0), make([]float64, 2*long)
		send, recv := make([]ft.Buffer, 3), make([]ft.Buffer, 3)
		send[r.Rank], recv[r.Rank] = ft.Slice([]byte{7}), ft.Value(&kept)
		send[next], recv[before] = ft.Slice(slices.Repeat([]float64{float64(r.Rank + 1)}, long)), ft.Strided(floats, long, 1, 2)
		if r.Rank == 0 {
			r.Must(ft.WaitAll(r.Ctx, r.World.Ialltoallw(send, recv)))
		} else {
			r.Must(r.World.Alltoallw(r.Ctx, send, recv))
		}
		if kept != 7 || !slices.Equal(floats, slices.Repeat([]float64{float64(before + 1), 0}, long)) {
			r.Errorf("got %d and %v", kept, floats[:4])
		}
		for _, bad := range [][]ft.Buffer{recv[:2], send} {
			alone, err := r.World.Dup(r.Ctx)
			r.Must(err)
			if err := alone.Alltoallw(r.Ctx, send, bad); !errors.Is(err, ft.ErrInvalid) {
				r.Errorf("with %d bad buffers: %v", len(bad), err)
			}
		}
	})
}
