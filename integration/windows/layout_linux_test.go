package windows

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// Rank 1 counts in the first and the last word by its own instructions, while rank 2 accumulates into a layout that
// has both. That travels with its request, or is staged in pieces, with and without a long list.
func TestAccumulateWithALayoutLosesNoUpdateOfAMappedOrigin(t *testing.T) {
	const rounds = 12
	for name, l := range map[string]placed{"inline": strided(1000, 1, 2), "staged": strided(30000, 1, 2), "listed": backwards(30000)} {
		t.Run(name, func(t *testing.T) {
			ranktest.Run(t, ranktest.Spec{Ranks: 3, Transport: "shm"}, func(r *ranktest.Rank) {
				x, count := expose(r, 2*len(l.positions)-1, true), int64(0)
				if r.Must(x.LockAll(r.Ctx)); r.Rank == 1 {
					awaitAdmission(r, x.Window)
					r.Note("admitted", "")
					count = countUntil(r, x, "done")
				} else if r.Rank == 2 {
					r.AwaitNote("admitted")
					units := ft.Slice(slices.Repeat([]int64{wideUnit}, len(l.positions)))
					for range rounds {
						awaitAdmission(r, x.Window)
						r.Must(errors.Join(x.AccumulateLayout(units, 0, 0, l.Layout, ft.Sum), x.Flush(r.Ctx, 0)))
					}
					r.Note("done", "")
				}
				r.Must(x.UnlockAll(r.Ctx))
				if want := rounds*wideUnit + total(r, count); r.Rank == 0 && x.memory[0] != want {
					r.Fatalf("the counter is %#x, want %#x", x.memory[0], want)
				}
				x.close(r)
			})
		})
	}
}

func TestAccumulateWithALayoutWaitsForAnOriginThatFrozeInAnUpdate(t *testing.T) {
	spec := unconvicted
	spec.Transport = "shm"
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		x := expose(r, 3, true)
		var added int64
		if r.Rank == 1 {
			var err error
			added, err = hammer(r, x)
			r.Must(err)
		} else {
			begun, thaw := freezeBefore(r, x, func(units ft.Buffer) error { return x.AccumulateLayout(units, 0, 0, ft.StridedLayout(2, 1, 2), ft.Sum) })
			thaw()
			r.Must(x.Flush(r.Ctx, 0))
			r.Note("stop", "")
			added = begun * wideUnit
		}
		r.Must(x.Unlock(r.Ctx, 0))
		if want := []int64{total(r, added), 0, added}; r.Rank == 0 && !slices.Equal(x.memory, want) {
			r.Fatalf("the counters are %#x, want %#x", x.memory, want)
		}
		x.close(r)
	})
}

// Rank 2 sends its requests to a frozen target, and is frozen in turn before that can ask for their lists. Then it dies.
func TestOriginDiesInTheMiddleOfOperationsWithLayouts(t *testing.T) {
	const n = 200000
	t.Parallel()
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3, Lost: []int{2}, LeaseTTL: unconvicted.LeaseTTL}, func(r *ranktest.Rank) {
		x, l, ones := expose(r, 2*n, false), backwards(n), ft.Slice(slices.Repeat([]int64{1}, n))
		add := func() error { return x.AccumulateLayout(ones, 0, 0, l.Layout, ft.Sum) }
		r.Must(x.Lock(r.Ctx, 0, ft.Shared))
		switch r.Must(r.World.Barrier(r.Ctx)); r.Rank {
		case 2:
			r.Must(errors.Join(add(), x.Flush(r.Ctx, 0)))
			r.Note("flushed", "")
			r.AwaitNote("frozen")
			r.Must(errors.Join(add(), add()))
			r.Note("sent", "")
			<-r.Ctx.Done()
		case 1:
			r.AwaitNote("flushed")
			thaw := r.Freeze(0)
			r.Note("frozen", "")
			r.AwaitNote("sent")
			r.Freeze(2)
			thaw()
			r.Must(add())
			r.Signal(2, syscall.SIGKILL)
			r.Must(errors.Join(add(), x.Unlock(r.Ctx, 0)))
			r.Note("done", "")
		case 0:
			r.AwaitNote("done")
			r.Must(errors.Join(x.Unlock(r.Ctx, 0), x.Lock(r.Ctx, 0, ft.Exclusive)))
			sums, gaps := pick(x.memory, l.positions), pick(x.memory[1:], l.positions)
			if low, high := slices.Min(sums), slices.Max(sums); low != high || low < 3 || low > 5 || slices.Max(gaps) != 0 {
				r.Fatalf("the sums are from %d to %d, and the gaps hold %d", low, high, slices.Max(gaps))
			}
			r.Must(x.Unlock(r.Ctx, 0))
			r.Note("checked", "")
		}
		r.AwaitNote("checked")
	})
}

// The first operations are sent, and the rest wait for credit. Then the target wakes, or dies.
func TestOperationsWithLayoutsWaitForCredit(t *testing.T) {
	const n, operations = 5000, 300
	t.Parallel()
	for _, lost := range [][]int{nil, {1}} {
		t.Run(fmt.Sprint(len(lost), "-lost"), func(t *testing.T) {
			spec := unconvicted
			spec.Lost = lost
			ranktest.OnEachTransport(t, spec, func(r *ranktest.Rank) {
				x := expose(r, 2*n, false)
				if r.Rank == 1 {
					r.AwaitNote("done")
					x.close(r)
					return
				}
				r.Must(x.Lock(r.Ctx, 1, ft.Shared))
				thaw, layouts, got := r.Freeze(1), []placed{strided(1000, 1, 2), backwards(1000), backwards(n)}, make([]int64, n)
				for i := range operations {
					l := layouts[i%len(layouts)]
					r.Must(x.AccumulateLayout(ft.Slice(slices.Repeat([]int64{1}, len(l.positions))), 1, 0, l.Layout, ft.Sum))
				}
				if r.Must(x.GetLayout(ft.Slice(got), 1, 0, layouts[2].Layout)); lost != nil {
					r.Signal(1, syscall.SIGKILL)
					r.Want(x.Unlock(r.Ctx, 1), ft.ErrProcFailed)
					r.Want(x.Free(r.Ctx), ft.ErrProcFailed)
					return
				}
				thaw()
				want := append(slices.Repeat([]int64{operations / 3}, n-1000), slices.Repeat([]int64{operations}, 1000)...)
				if r.Must(x.Unlock(r.Ctx, 1)); !slices.Equal(got, want) {
					r.Fatalf("the sums are from %d to %d", slices.Min(got), slices.Max(got))
				}
				r.Note("done", "")
				x.close(r)
			})
		})
	}
}
