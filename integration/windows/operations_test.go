package windows

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// exposed is a window over n numbers at each rank.
type exposed struct {
	*ft.Window
	memory []int64
	free   func()
}

// exposures counts this rank's calls of expose.
var exposures int

// expose returns once every rank has its window, so that a death or a revoke finds none still making it.
func expose(r *ranktest.Rank, n int, alloc bool) exposed {
	r.Helper()
	x := exposed{memory: make([]int64, n)}
	var err error
	if alloc {
		x.memory, err = ft.Alloc[int64](r.Job, n)
		r.Must(err)
	}
	x.Window, err = r.World.NewWindow(r.Ctx, ft.Slice(x.memory))
	r.Must(err)
	exposures++
	r.Note(fmt.Sprint("exposed-", exposures, "-", r.Rank), "")
	for rank := range r.World.Size() {
		r.AwaitNote(fmt.Sprint("exposed-", exposures, "-", rank))
	}
	x.free = func() {
		if alloc {
			r.Must(ft.Free(r.Job, x.memory))
		}
	}
	return x
}

func (x exposed) close(r *ranktest.Rank) {
	r.Helper()
	r.Must(x.Free(r.Ctx))
	x.free()
}

func pattern(rank, n int) []int64 {
	values := make([]int64, n)
	for i := range values {
		values[i] = int64(rank+1)<<32 + int64(i)
	}
	return values
}

// An epoch runs work with access to one target, and returns once the origin behind has done the same.
type epoch func(ctx context.Context, c *ft.Comm, w *ft.Window, target, origin int, work func() error) error

// inTurn stops at the first error, as a program would.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func passive(open, end func(w *ft.Window, ctx context.Context, target int) error) epoch {
	return func(ctx context.Context, c *ft.Comm, w *ft.Window, target, _ int, work func() error) error {
		barrier := func() error { return c.Barrier(ctx) }
		return inTurn(barrier, func() error { return open(w, ctx, target) }, work, func() error { return end(w, ctx, target) }, barrier)
	}
}

func locking(mode ft.LockMode) func(*ft.Window, context.Context, int) error {
	return func(w *ft.Window, ctx context.Context, target int) error { return w.Lock(ctx, target, mode) }
}

var epochs = map[string]epoch{
	"fence": func(ctx context.Context, _ *ft.Comm, w *ft.Window, _, _ int, work func() error) error {
		fence := func() error { return w.Fence(ctx) }
		return inTurn(fence, work, fence)
	},
	"start": func(ctx context.Context, _ *ft.Comm, w *ft.Window, target, origin int, work func() error) error {
		return inTurn(
			func() error { return w.Post([]int{origin}) }, func() error { return w.Start(ctx, []int{target}) }, work,
			func() error { return w.Complete(ctx) }, func() error { return w.Wait(ctx) })
	},
	"exclusive": passive(locking(ft.Exclusive), (*ft.Window).Unlock),
	"shared":    passive(locking(ft.Shared), (*ft.Window).Unlock),
	"all": passive(
		func(w *ft.Window, ctx context.Context, _ int) error { return w.LockAll(ctx) },
		func(w *ft.Window, ctx context.Context, target int) error {
			return inTurn(func() error { return w.Flush(ctx, target) }, func() error { return w.UnlockAll(ctx) })
		}),
}

// spaced returns values in every other element, or side by side.
func spaced(values []int64, strided bool) (ft.Buffer, func() []int64) {
	stride := 1
	if strided {
		stride = 2
	}
	memory := make([]int64, stride*len(values))
	for i, value := range values {
		memory[i*stride] = value
	}
	return ft.Strided(memory, len(values), 1, stride), func() (read []int64) {
		for i := 0; i < len(memory); i += stride {
			read = append(read, memory[i])
		}
		return read
	}
}

// roundTrip has every rank write to the next, add to that, and read it back, in one kind of epoch.
func roundTrip(ctx context.Context, c *ft.Comm, x exposed, in epoch, n int, strided bool) (right bool, err error) {
	target, origin := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	doubled := func(rank int) []int64 {
		values := pattern(rank, n)
		for i := range values {
			values[i] *= 2
		}
		return values
	}
	own, _ := spaced(pattern(c.Rank(), n), strided)
	back, read := spaced(make([]int64, n), strided)
	if err := in(ctx, c, x.Window, target, origin, func() error {
		return inTurn(func() error { return x.Put(own, target, 1) }, func() error { return x.Accumulate(own, target, 1, ft.Sum) })
	}); err != nil {
		return false, err
	}
	if !slices.Equal(x.memory[1:n+1], doubled(origin)) || x.memory[0] != 0 {
		return false, nil
	}
	err = in(ctx, c, x.Window, target, origin, func() error { return x.Get(back, target, 1) })
	return slices.Equal(read(), doubled(c.Rank())), err
}

func TestEveryOperationInEveryEpoch(t *testing.T) {
	for name, ranks := range map[string]int{"alone": 1, "three": 3} {
		t.Run(name, func(t *testing.T) {
			ranktest.OnEachTransport(t, ranktest.Spec{Ranks: ranks}, func(r *ranktest.Rank) {
				for _, alloc := range []bool{false, true} {
					x := expose(r, 300001, alloc)
					for _, mode := range []string{"fence", "start", "exclusive", "shared", "all"} {
						for i, n := range []int{1, 1, 1024, 1025, 3000, 3000, 300000, 300000} {
							if right, err := roundTrip(r.Ctx, r.World, x, epochs[mode], n, i%2 == 1); err != nil || !right {
								r.Fatalf("%s, %d elements, alloc %v: right %v, error %v", mode, n, alloc, right, err)
							}
						}
					}
					x.close(r)
				}
			})
		})
	}
}

func TestTargetServesWithoutCallingTheLibrary(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
		x := expose(r, 1<<18, false)
		if r.Rank == 0 {
			got := make([]int64, len(x.memory))
			r.Must(x.Lock(r.Ctx, 1, ft.Exclusive))
			r.Must(x.Accumulate(ft.Slice(pattern(0, len(got))), 1, 0, ft.Max))
			r.Must(x.Get(ft.Slice(got), 1, 0))
			r.Must(x.Unlock(r.Ctx, 1))
			if !slices.Equal(got, pattern(0, len(got))) {
				r.Fatal("the get overtook the accumulate")
			}
			r.Note("done", "")
		}
		r.AwaitNote("done")
		x.close(r)
	})
}

func TestAllocatedMemoryIsReachedWithoutMessages(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x := expose(r, 1<<16, true)
		r.Want(ft.Free(r.Job, x.memory), ft.ErrInvalid)
		if r.Rank == 0 {
			got := make([]int64, len(x.memory))
			r.Must(x.Lock(r.Ctx, 1, ft.Shared))
			frames := r.Metric("muster_rail_frames_total", "direction", "sent")
			r.Must(x.Put(ft.Slice(pattern(0, len(got))), 1, 0))
			r.Must(x.Get(ft.Slice(got), 1, 0))
			r.Must(x.Flush(r.Ctx, 1))
			if more := r.Metric("muster_rail_frames_total", "direction", "sent") - frames; more != 0 || !slices.Equal(got, pattern(0, len(got))) {
				r.Fatalf("%v frames were sent, or the data is wrong", more)
			}
			r.Must(x.Unlock(r.Ctx, 1))
			r.Note("done", "")
		}
		r.AwaitNote("done")
		x.close(r)
	})
}

func TestPolledWait(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
		x, seven := expose(r, 1, false), int64(7)
		if r.Rank == 0 {
			r.AwaitNote("polled")
			r.Must(x.Start(r.Ctx, []int{1}))
			r.Must(x.Put(ft.Value(&seven), 1, 0))
			r.Must(x.Complete(r.Ctx))
		} else {
			r.Must(x.Post([]int{0}))
			for done := false; !done; r.Note("polled", "") {
				var err error
				done, err = x.Test()
				r.Must(err)
				if done && x.memory[0] != seven {
					r.Fatal("Test reported the end of the epoch too soon")
				}
			}
		}
		x.close(r)
	})
}

func TestMisuseChangesNothing(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
		x, other := expose(r, 4+r.Rank, false), 1-r.Rank
		one, result := ft.Slice([]int64{1}), ft.Slice(make([]int64, 1))
		refuse := func(errs ...error) {
			r.Helper()
			for _, err := range errs {
				r.Want(err, ft.ErrInvalid)
			}
		}
		refuse(x.Put(one, other, 0), x.Get(result, other, 0), x.Flush(r.Ctx, other), x.Unlock(r.Ctx, other), x.UnlockAll(r.Ctx),
			x.Complete(r.Ctx), x.Wait(r.Ctx), x.Lock(r.Ctx, 2, ft.Shared), x.Lock(r.Ctx, other, 5), x.Post([]int{0, 0}), x.Start(r.Ctx, []int{-1}))
		r.Must(x.Lock(r.Ctx, other, ft.Shared))
		refuse(x.Put(one, r.Rank, 0), x.Put(one, other, 4+other), x.Put(one, other, -1), x.Put(one, 2, 0), x.Put(ft.Slice(make([]int64, 6)), other, 0),
			x.Put(ft.Slice([]float64{1}), other, 0), x.Put(ft.Slice([]string{""}), other, 0), x.Get(ft.Slice(make([]int32, 2)), other, 0),
			x.Accumulate(one, other, 0, ft.Op{}), x.Accumulate(one, other, 0, ft.NewOp(func(_, _ []int64) {}, true)),
			x.FetchAndOp(one, ft.Buffer{}, other, 0, ft.Sum), x.CompareAndSwap(one, ft.Slice([]int32{0, 0}), result, other, 0))
		r.Must(x.Put(one, ft.ProcNull, 0))
		r.Must(x.Unlock(r.Ctx, other))
		x.close(r)
		if slices.Max(x.memory) != 0 {
			r.Fatalf("the memory became %v", x.memory)
		}
		var none *ft.Window
		refuse(x.Free(r.Ctx), x.Fence(r.Ctx), x.Put(one, other, 0), x.Revoke(), none.Fence(r.Ctx), none.Put(one, 0, 0))

		if _, err := r.World.NewWindow(r.Ctx, ft.Strided(x.memory, 2, 1, 2)); !r.World.Revoked() {
			r.Fatalf("a strided window gave %v", err)
		}
	})
}
