package windows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestNoticeOfAFailedEpochIsNotTakenForTheNext(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 3, Lost: []int{2}}, func(r *ranktest.Rank) {
		x := expose(r, 1, false)
		switch r.Rank {
		case 0:
			r.Must(x.Post([]int{1}))
			r.Want(x.Wait(r.Ctx), ft.ErrProcFailed)
			r.Note("gave up", "")
			r.AwaitNote("completed")
			r.Want(x.Post([]int{1}), ft.ErrProcFailed)
			r.Want(x.Wait(r.Ctx), ft.ErrProcFailed)
		case 1:
			r.Must(x.Start(r.Ctx, []int{0}))
			r.Note("started", "")
			r.AwaitNote("gave up")
			r.Must(x.Complete(r.Ctx))
			r.Note("completed", "")
		case 2:
			r.AwaitNote("started")
			r.Die()
		}
	})
}

func TestHolderThatClosesIsConvicted(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3}, func(r *ranktest.Rank) {
		x := expose(r, 1, false)
		if r.Rank == 2 {
			r.Must(x.Lock(r.Ctx, 0, ft.Exclusive))
			r.Note("held", "")
			return
		}
		r.AwaitNote("held")
		r.Want(x.Lock(r.Ctx, 0, ft.Shared), ft.ErrOwnerDied)
		r.Note(fmt.Sprint("refused", r.Rank), "")
		r.AwaitNote("refused1")
	})
}

func TestUnlockDuringCloseGivesTheBufferBack(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "tcp"}, func(r *ranktest.Rank) {
		x := expose(r, 1<<22, false)
		if r.Rank == 1 {
			copy(x.memory, pattern(1, len(x.memory)))
			r.Note("filled", "")
			r.AwaitNote("unlocked")
			return
		}
		r.AwaitNote("filled")
		got, closed, posted := make([]int64, len(x.memory)), make(chan error), r.World.Irecv(ft.Buffer{}, 1, 0)
		r.Must(x.Lock(r.Ctx, 1, ft.Shared))
		r.Must(x.Get(ft.Slice(got), 1, 0))
		go func() { closed <- r.Job.Close(r.Ctx) }()
		r.Want(ft.WaitAll(r.Ctx, posted), ft.ErrClosed)
		r.Want(x.Unlock(r.Ctx, 1), ft.ErrClosed)
		if n := r.Metric("muster_queue_length", "queue", "rendezvous"); n != 0 {
			r.Fatalf("%v transfers are still running", n)
		}
		clear(got)
		r.Note("unlocked", "")
		if r.Must(<-closed); slices.Max(got) != 0 {
			r.Fatal("the buffer was written after Unlock")
		}
	})
}

func TestEveryUnlockAllReportsALostOperation(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Lost: []int{1}}, func(r *ranktest.Rank) {
		x := expose(r, 1, false)
		if r.Rank == 1 {
			r.AwaitNote("locked")
			r.Die()
		}
		r.Must(errors.Join(x.LockAll(r.Ctx), x.LockAll(r.Ctx)))
		r.Note("locked", "")
		r.AwaitFailed(1)
		r.Must(x.Get(ft.Slice(make([]int64, 1)), 1, 0))
		r.Want(x.UnlockAll(r.Ctx), ft.ErrProcFailed)
		r.Want(x.UnlockAll(r.Ctx), ft.ErrProcFailed)
		r.Must(errors.Join(x.LockAll(r.Ctx), x.UnlockAll(r.Ctx)))
	})
}

func TestOperationsAreRefusedOnceFreeHasBegun(t *testing.T) {
	refused := make(chan struct{})
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		w, err := job.World().NewWindow(ctx, ft.Slice(make([]int64, 1)))
		if err = errors.Join(err, w.Fence(ctx)); err != nil {
			return err
		}
		if job.World().Rank() == 1 {
			<-refused
			return w.Free(ctx)
		}
		go func() {
			defer close(refused)
			for ctx.Err() == nil && w.Put(ft.Buffer{}, 1, 0) == nil {
			}
		}()
		return w.Free(ctx)
	})
}

// The writer is stopped at a random moment in a stream of direct puts, so mostly inside one.
func TestFrozenWriterCannotWriteAfterTheRepair(t *testing.T) {
	ranktest.Meanwhile(t, []string{"shm"}, freezeWriter)
}

func freezeWriter(t *testing.T, transport string) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: transport, Lost: []int{1}, LeaseTTL: 2 * time.Second}, func(r *ranktest.Rank) {
		x := expose(r, 1<<22, true)
		if r.Rank == 1 {
			data, err := ft.Slice(pattern(1, len(x.memory))), x.Lock(r.Ctx, 0, ft.Exclusive)
			for puts := 1; err == nil; puts++ {
				if err = x.Put(data, 0, 0); puts == 2 {
					r.Note("writing", "")
				}
			}
			r.Want(err, ft.ErrFenced)
			r.Want(x.Free(r.Ctx), ft.ErrFenced)
			x.free()
			return
		}
		r.AwaitNote("writing")
		writer := r.PID(1)
		r.Signal(1, syscall.SIGSTOP)
		r.Must(x.Repair(r.Ctx, 0))
		clear(x.memory)
		r.Must(x.Unlock(r.Ctx, 0))
		r.Eventually("the writer to end", func() bool { return syscall.Kill(writer, syscall.SIGCONT) != nil })
		if slices.Max(x.memory) != 0 {
			r.Fatal("the memory changed after the repair")
		}
		r.Want(x.Free(r.Ctx), ft.ErrProcFailed)
		x.free()
	})
}

func TestLargeAccumulatesAreAppliedOnceWhileRailsFail(t *testing.T) {
	const ranks, rounds, n = 3, 40, 1 << 16
	var faults btl.Faults
	ranktest.Run(t, twoRails(ranks, &faults), func(r *ranktest.Rank) {
		x, ones := expose(r, n, false), ft.Slice(slices.Repeat([]int64{1}, n))
		r.Must(x.Fence(r.Ctx))
		for round := range rounds {
			r.Must(errors.Join(x.Accumulate(ones, 0, 0, ft.Sum), x.Accumulate(ones, 0, 0, ft.Sum)))
			faults.Reset(rails[(round+r.Rank)%len(rails)])
			r.Must(x.Flush(r.Ctx, 0))
		}
		r.Must(x.Fence(r.Ctx))
		if low, high := slices.Min(x.memory), slices.Max(x.memory); r.Rank == 0 && (low != 2*ranks*rounds || high != low) {
			r.Fatalf("the sums are from %d to %d, want %d", low, high, 2*ranks*rounds)
		}
		requireFailovers(r)
		x.close(r)
	})
}
