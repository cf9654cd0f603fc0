package windows

import (
	"errors"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// checkAccumulate has every rank add to n elements of rank 0's, three times. times(k) is k times what is added.
func checkAccumulate[T comparable](r *ranktest.Rank, n int, times func(int) T, refused ft.Op, other ft.Buffer) {
	memory, err := ft.Alloc[T](r.Job, 2*n)
	r.Must(err)
	w, err := r.World.NewWindow(r.Ctx, ft.Slice(memory))
	r.Must(err)
	ones, old := ft.Slice(slices.Repeat([]T{times(1)}, n)), make([]T, n)
	r.Must(w.LockAll(r.Ctx))
	r.Must(errors.Join(w.Accumulate(ones, 0, 0, ft.Sum), w.Flush(r.Ctx, 0)))
	r.Must(errors.Join(w.FetchAndOp(ones, ft.Slice(old), 0, 0, ft.Sum), w.Flush(r.Ctx, 0)))
	r.Want(w.Accumulate(ones, 0, 0, refused), ft.ErrInvalid)
	r.Want(w.Accumulate(other, 0, 0, ft.Sum), ft.ErrInvalid)
	r.Must(w.AccumulateLayout(ones, 0, 0, ft.StridedLayout(n, 1, 2), ft.Sum))
	r.Must(w.UnlockAll(r.Ctx))
	r.Must(w.Free(r.Ctx))
	for i := 0; r.Rank == 0 && i < len(memory); i++ {
		if want := times(r.World.Size() * (2*(1-i/n) + 1 - i%2)); memory[i] != want {
			r.Fatalf("element %d of %d %T is %v, want %v", i, len(memory), want, memory[i], want)
		}
	}
	r.Must(ft.Free(r.Job, memory))
}

func TestAccumulateTakesHalvesAndExactSums(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3}, func(r *ranktest.Rank) {
		// Two and four halves are a word, and the most exact sums are applied in several pieces.
		for _, n := range []int{1, 2, 4, 2001} {
			checkAccumulate(r, n, func(k int) ft.Float16 { return ft.ToFloat16(float32(-k)) }, ft.BitOr, ft.Slice(make([]uint16, n)))
			checkAccumulate(r, n, func(k int) ft.BFloat16 { return ft.ToBFloat16(float32(k)) }, ft.BitXor, ft.Slice(make([]ft.Float16, n)))
			checkAccumulate(r, n, func(k int) (s ft.ExactSum) {
				s.Add(float64(k)*0x1p900, float64(-k))
				return s
			}, ft.Max, ft.Slice(make([][35]uint64, n)))
		}
	})
}
