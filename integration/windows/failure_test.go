package windows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// TestEveryKillPointOfALockedUpdate keeps two numbers equal under a lock, whoever dies between them.
func TestEveryKillPointOfALockedUpdate(t *testing.T) {
	t.Parallel()
	var repairs atomic.Int64
	update := func(ctx context.Context, w *ft.Window) error {
		var pair [2]int64
		err := w.Lock(ctx, 0, ft.Exclusive)
		damaged := errors.Is(err, ft.ErrOwnerDied)
		if damaged {
			repairs.Add(1)
			err = w.Repair(ctx, 0)
		}
		flush := func() error { return w.Flush(ctx, 0) }
		return inTurn(func() error { return err }, func() error { return w.Get(ft.Slice(pair[:]), 0, 0) }, flush,
			func() error {
				if pair[0] != pair[1] && !damaged {
					return fmt.Errorf("the lock was granted over %v", pair)
				}
				pair[0]++
				return w.Put(ft.Value(&pair[0]), 0, 0)
			}, flush, func() error { return w.Put(ft.Value(&pair[0]), 0, 1) }, func() error { return w.Unlock(ctx, 0) })
	}
	chaos.Explore(t, 4, func(ctx context.Context, job *ft.Job) error {
		w, err := job.World().NewWindow(ctx, ft.Slice(make([]int64, 2)))
		made := uint64(0)
		if err == nil {
			made = 1
		}
		if made, _ = job.World().Agree(ctx, made); made == 0 {
			return nil
		}
		err = errors.Join(update(ctx, w), update(ctx, w))
		_, _ = job.World().Agree(ctx, 0)
		return err
	}, chaos.Protect(0))
	if repairs.Load() == 0 {
		t.Error("no rank died with the lock")
	}
}

func TestW6_DeadHolderNeedsRepair(t *testing.T) {
	for name, alloc := range map[string]bool{"heap": false, "alloc": true} {
		t.Run(name, func(t *testing.T) {
			ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 4, Lost: []int{3}}, func(r *ranktest.Rank) {
				x, one := expose(r, 1, alloc), ft.Slice([]int64{1})
				if r.Rank == 3 {
					r.Must(x.Lock(r.Ctx, 0, ft.Exclusive))
					r.Must(x.Lock(r.Ctx, 1, ft.Shared))
					r.Note("held", "")
					r.AwaitNote("waiting")
					r.Die()
				}
				r.AwaitNote("held")
				r.Note("waiting", "")
				var cause *ft.Error
				err := x.Lock(r.Ctx, 0, ft.LockMode(r.Rank%2))
				r.Want(err, ft.ErrOwnerDied)
				r.Want(err, ft.ErrProcFailed)
				if !errors.As(err, &cause) || !slices.Equal(cause.Failed, []int{3}) || !slices.Equal(x.Failed(), []int{3}) {
					r.Fatalf("%v, with %v failed", err, x.Failed())
				}
				r.Want(x.LockAll(r.Ctx), ft.ErrOwnerDied)
				if err := x.Lock(r.Ctx, 3, ft.Shared); !errors.Is(err, ft.ErrProcFailed) || errors.Is(err, ft.ErrOwnerDied) {
					r.Fatalf("W4: a lock on the dead rank gave %v", err)
				}
				r.Must(x.Lock(r.Ctx, 1, ft.Exclusive)) // a shared lock is simply released
				r.Must(x.Unlock(r.Ctx, 1))

				live, err := r.World.Shrink(r.Ctx)
				r.Must(err)
				if r.Rank == 2 {
					r.Must(x.Repair(r.Ctx, 0))
					r.Want(x.Lock(r.Ctx, 0, ft.Shared), ft.ErrOwnerDied)
					r.Must(x.Unlock(r.Ctx, 0))
				}
				r.Must(live.Barrier(r.Ctx))
				r.Must(x.LockAll(r.Ctx))
				r.Must(x.Accumulate(one, 0, 0, ft.Sum))
				r.Must(x.Put(one, 3, 0))
				r.Want(x.UnlockAll(r.Ctx), ft.ErrProcFailed) // W1
				r.Must(live.Barrier(r.Ctx))
				if err := x.Free(r.Ctx); !ft.Recoverable(err) || r.Rank == 0 && x.memory[0] != 3 {
					r.Fatalf("W12: Free gave %v, and the sum is %d", err, x.memory[0])
				}
				x.free()
			})
		})
	}
}

// The ranks of a host go silent by being stopped, which sends no reset.
func TestW1_SilentHostFailsTheFenceTwice(t *testing.T) {
	ranktest.Meanwhile(t, []string{"tcp"}, silenceTwoHosts)
}

func silenceTwoHosts(t *testing.T, transport string) {
	spec := ranktest.Spec{Ranks: 6, Transport: transport, Lost: []int{2, 3, 4, 5}, LeaseTTL: 2 * time.Second}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		c := r.World
		for c.Size() > 2 {
			memory, got, last := pattern(c.Rank(), 1<<16), make([]int64, 1<<16), c.Size()-1
			w, err := c.NewWindow(r.Ctx, ft.Slice(memory))
			r.Must(err)
			r.Must(w.Fence(r.Ctx))
			r.Note(fmt.Sprint("fenced-", last, c.Rank()), "")
			if c.Rank() >= last-1 {
				<-r.Ctx.Done()
			}
			if c.Rank() == 0 {
				for rank := range c.Size() {
					r.AwaitNote(fmt.Sprint("fenced-", last, rank))
				}
				r.Signal(last, syscall.SIGSTOP)
				r.Signal(last-1, syscall.SIGSTOP)
				r.Must(w.Get(ft.Slice(got), last, 0))
			}
			if err := w.Fence(r.Ctx); !ft.Recoverable(err) || c.Rank() == 0 && !errors.Is(err, ft.ErrProcFailed) && !errors.Is(err, ft.ErrRevoked) {
				r.Fatalf("the fence gave %v", err)
			}
			if err := w.Free(r.Ctx); !ft.Recoverable(err) {
				r.Fatalf("Free gave %v", err)
			}
			r.AwaitFailed(last-1, last)
			c, err = c.Shrink(r.Ctx)
			r.Must(err)
		}
		x := exposed{memory: make([]int64, 101)}
		var err error
		x.Window, err = c.NewWindow(r.Ctx, ft.Slice(x.memory))
		r.Must(err)
		if right, err := roundTrip(r.Ctx, c, x, epochs["fence"], 100, false); err != nil || !right {
			r.Fatalf("after recovering twice: right %v, error %v", right, err)
		}
		r.Must(x.Free(r.Ctx))
	})
}

func TestW9_W10_RevokeEndsEveryWait(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 4}, func(r *ranktest.Rank) {
		x := expose(r, 1, true)
		if r.Rank == 0 {
			r.Must(x.Lock(r.Ctx, 0, ft.Exclusive))
		}
		r.Must(r.World.Barrier(r.Ctx))
		switch r.Rank {
		case 0:
			r.Must(x.Revoke())
			r.Must(x.Put(ft.Slice([]int64{1}), 0, 0))
			r.Want(x.Unlock(r.Ctx, 0), ft.ErrRevoked)
		case 1:
			r.Want(x.Lock(r.Ctx, 0, ft.Shared), ft.ErrRevoked)
		case 2:
			r.Want(x.Start(r.Ctx, []int{0}), ft.ErrRevoked)
		case 3:
			r.Want(x.Fence(r.Ctx), ft.ErrRevoked)
		}
		r.Want(x.Free(r.Ctx), ft.ErrRevoked)
		if x.memory[0] != 0 {
			r.Fatal("a put after the revoke took effect")
		}
		x.free()
		r.Must(r.World.Barrier(r.Ctx))
	})
}

func TestNothingWritesToAWindowThatHasBeenFreed(t *testing.T) {
	for name, alloc := range map[string]bool{"heap": false, "alloc": true} {
		t.Run(name, func(t *testing.T) {
			ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
				x := expose(r, 1<<20, alloc)
				if r.Rank == 1 {
					data, err := ft.Slice(pattern(1, len(x.memory))), x.Lock(r.Ctx, 0, ft.Exclusive)
					for ; err == nil; r.Note("writing", "") {
						r.Must(x.Put(data, 0, 0))
						err = x.Flush(r.Ctx, 0)
					}
					r.Want(err, ft.ErrRevoked)
					r.Note("stopped", "")
				} else {
					r.AwaitNote("writing")
					r.Must(x.Revoke())
				}
				r.Want(x.Free(r.Ctx), ft.ErrRevoked)
				clear(x.memory)
				if r.AwaitNote("stopped"); slices.Max(x.memory) != 0 {
					r.Fatal("the memory changed after Free")
				}
				x.free()
			})
		})
	}
}

func TestLockThatIsGivenUpIsNotHeld(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
		x := expose(r, 1, false)
		if r.Rank == 0 {
			r.Must(x.Lock(r.Ctx, 1, ft.Shared))
			brief, cancel := context.WithTimeout(r.Ctx, 10*time.Millisecond)
			defer cancel()
			r.Want(x.Lock(brief, 1, ft.Exclusive), context.DeadlineExceeded)
			r.Must(x.Unlock(r.Ctx, 1))
			r.Must(x.Lock(r.Ctx, 1, ft.Exclusive))
			r.Must(x.Unlock(r.Ctx, 1))
		}
		x.close(r)
	})
}

func TestTargetThatHasClosedIsConvicted(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 2, Lost: []int{1}}, func(r *ranktest.Rank) {
		x := expose(r, 1, false)
		for r.Rank == 0 {
			if err := inTurn(func() error { return x.Lock(r.Ctx, 1, ft.Shared) }, func() error { return x.Unlock(r.Ctx, 1) }); err != nil {
				r.Want(err, ft.ErrProcFailed)
				return
			}
		}
	})
}
