package windows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// unconvicted outlasts the test, so a call that waits for a frozen rank never returns.
var unconvicted = ranktest.Spec{Ranks: 2, LeaseTTL: 5 * time.Minute}

func briefly(r *ranktest.Rank) context.Context {
	ctx, cancel := context.WithTimeout(r.Ctx, 20*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

// Each call has a window of its own, with more operations than there is credit for, or with large ones.
func TestCompletingCallsEndWhileTheTargetIsFrozen(t *testing.T) {
	const small, large = 1 << 10, 1 << 18
	lock := func(r *ranktest.Rank, w *ft.Window) error { return w.Lock(r.Ctx, 1-r.Rank, ft.Shared) }
	fence := func(r *ranktest.Rank, w *ft.Window) error { return w.Fence(r.Ctx) }
	calls := []struct {
		open func(*ranktest.Rank, *ft.Window) error
		end  func(*ft.Window, context.Context) error
	}{
		{lock, func(w *ft.Window, ctx context.Context) error { return w.Flush(ctx, 1) }},
		{lock, func(w *ft.Window, ctx context.Context) error { return w.Unlock(ctx, 1) }},
		{func(r *ranktest.Rank, w *ft.Window) error { return w.LockAll(r.Ctx) }, (*ft.Window).UnlockAll},
		{func(r *ranktest.Rank, w *ft.Window) error {
			return errors.Join(w.Post([]int{1 - r.Rank}), w.Start(r.Ctx, []int{1 - r.Rank}))
		}, (*ft.Window).Complete},
		{fence, (*ft.Window).Fence},
		{fence, (*ft.Window).Free},
	}
	t.Parallel()
	for size, times := range map[int]int{small: 400, large: 2} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			ranktest.OnEachTransport(t, unconvicted, func(r *ranktest.Rank) {
				windows := make([]exposed, len(calls))
				for i, call := range calls {
					windows[i] = expose(r, 2*size, false)
					copy(windows[i].memory, pattern(r.Rank, 2*size))
					r.Must(call.open(r, windows[i].Window))
				}
				sent, got := pattern(0, size), make([]int64, size)
				if r.Must(r.World.Barrier(r.Ctx)); r.Rank == 0 {
					thaw := r.Freeze(1)
					for i, x := range windows {
						for range times {
							r.Must(errors.Join(x.Put(ft.Slice(sent), 1, size), x.Get(ft.Slice(got), 1, 0)))
						}
						r.Want(calls[i].end(x.Window, briefly(r)), context.DeadlineExceeded)
					}
					clear(sent)
					thaw()
					r.Note("thawed", "")
				}
				r.AwaitNote("thawed")
				for _, x := range windows {
					if err := x.Free(r.Ctx); !errors.Is(err, ft.ErrRevoked) && !errors.Is(err, ft.ErrInvalid) {
						r.Fatalf("Free gave %v", err)
					}
				}
				if r.Must(r.World.Barrier(r.Ctx)); slices.Max(got) != 0 {
					r.Fatal("a get wrote to its buffer after the epoch")
				}
			})
		})
	}
}

func TestOpeningCallsEndWhileTheTargetIsFrozen(t *testing.T) {
	t.Parallel()
	ranktest.OnEachTransport(t, unconvicted, func(r *ranktest.Rank) {
		const n, puts = 1 << 10, 400
		x := expose(r, n, false)
		parent, err := r.World.Dup(r.Ctx)
		if r.Must(errors.Join(err, r.World.Barrier(r.Ctx))); r.Rank == 0 {
			r.Must(x.Lock(r.Ctx, 1, ft.Shared))
			thaw := r.Freeze(1)
			for range puts {
				r.Must(x.Accumulate(ft.Slice(slices.Repeat([]int64{1}, n)), 1, 0, ft.Sum))
			}
			r.Want(x.Lock(briefly(r), 1, ft.Shared), context.DeadlineExceeded)
			r.Want(x.LockAll(briefly(r)), context.DeadlineExceeded)
			r.Want(x.Start(briefly(r), []int{1}), context.DeadlineExceeded)
			r.Want(x.Flush(briefly(r), 1), context.DeadlineExceeded)
			_, err = parent.NewWindow(briefly(r), ft.Buffer{})
			r.Want(err, context.DeadlineExceeded)
			_, err = parent.Agree(briefly(r), 0)
			r.Want(err, context.DeadlineExceeded)
			r.Want(r.World.SendActive(briefly(r), 1, 0, nil, ft.Slice(make([]byte, 2<<20))), context.DeadlineExceeded)
			thaw()
			// None of them has left a lock or a revoke.
			r.Must(errors.Join(x.Unlock(r.Ctx, 1), x.Lock(r.Ctx, 1, ft.Exclusive), x.Unlock(r.Ctx, 1)))
			r.Note("thawed", "")
		} else {
			r.AwaitNote("thawed")
			_, err = parent.Agree(r.Ctx, 0)
			r.Must(err)
		}
		if x.close(r); r.Rank == 1 && x.memory[0] != puts {
			r.Fatalf("%d accumulates took effect", x.memory[0])
		}
	})
}

// The frozen rank has the memory mapped, and may write before it reads of the revoke.
func TestFreeEndsTheAccessOfAFrozenRank(t *testing.T) {
	t.Parallel()
	spec := unconvicted
	spec.Transport = "shm"
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		x, other := expose(r, 1, true), expose(r, 1, true)
		if r.Rank == 0 {
			r.AwaitNote("mapped")
			thaw := r.Freeze(1)
			r.Want(x.Free(briefly(r)), context.DeadlineExceeded)
			r.Note("freed", "")
			thaw()
			if r.AwaitNote("written"); x.memory[0] != 1 {
				r.Fatal("the memory changed after Free")
			}
			x.free()
			other.close(r)
			return
		}
		for _, w := range []exposed{x, other} {
			r.Must(errors.Join(w.Lock(r.Ctx, 0, ft.Shared), w.Put(ft.Slice([]int64{1}), 0, 0)))
		}
		r.Note("mapped", "")
		r.AwaitNote("freed")
		r.Must(x.Put(ft.Slice([]int64{2}), 0, 0))
		r.Want(x.Unlock(r.Ctx, 0), ft.ErrRevoked)
		r.Note("written", "")
		r.Want(x.Free(r.Ctx), ft.ErrRevoked)
		direct := r.Metric("muster_messages_total", "protocol", "put")
		r.Must(errors.Join(other.Put(ft.Slice([]int64{2}), 0, 0), other.Unlock(r.Ctx, 0)))
		if r.Metric("muster_messages_total", "protocol", "put") != direct+1 {
			r.Fatal("the other window lost its direct access")
		}
		x.free()
		other.close(r)
	})
}
