package ft_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/muster-ft/muster/ft"
)

// Every rank learns the AND of all flags, and goes on working meanwhile.
func ExampleComm_Iagree() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const converged, saved = 1, 2
		vote := world.Iagree(converged | saved)
		flags, err := vote.Wait(ctx)
		if errors.Is(err, ft.ErrProcFailed) {
			world.AckFailed(world.Size()) // the flags are valid all the same
		} else {
			check(err)
		}
		fmt.Println("converged:", flags&converged != 0, "failed:", len(world.Failed()))
	})
	// Output: converged: true failed: 0
}

// Spares take the place of the dead. With too few, the job goes on smaller.
func ExampleComm_Replace() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		check(world.Revoke())
		mended, err := world.Replace(ctx, time.Second)
		if errors.Is(err, ft.ErrNoSpare) {
			mended, err = world.Shrink(ctx)
		}
		check(err)
		fmt.Println("ranks:", mended.Size())
	})
	// Output: ranks: 1
}

func ExampleError() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		check(world.Revoke())
		err := world.Barrier(ctx)
		if detail, ok := errors.AsType[*ft.Error](err); ok {
			fmt.Println(detail.Op, errors.Is(err, ft.ErrRevoked), ft.Recoverable(err))
		}
	})
	// Output: Barrier true true
}

// A goroutine reports each failure as it is learnt, until the job ends.
func ExampleComm_Failures() {
	reported := make(chan int)
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		go func() {
			count := 0
			for f := range world.Failures(ctx) {
				switch count++; f.Cause {
				case ft.CauseExited, ft.CauseLeft:
					fmt.Println("rank", f.Rank, "has gone")
				case ft.CauseLeaseExpired, ft.CauseHeartbeatTimeout, ft.CauseUnreachable, ft.CauseEvicted:
					fmt.Println("rank", f.Rank, "may still be running")
				}
			}
			reported <- count
		}()
	})
	fmt.Println("failures:", <-reported)
	// Output: failures: 0
}

// A wildcard receive outlives the failure of a possible sender.
func ExampleComm_AckFailed() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		_, next := neighbours(world)
		receive := world.Irecv(ft.Buffer{}, ft.AnySource, 0)
		check(world.Send(ctx, ft.Buffer{}, next, 0))
		status, err := receive.Wait(ctx)
		for errors.Is(err, ft.ErrProcFailedPending) {
			world.AckFailed(world.Size())
			status, err = receive.Wait(ctx)
		}
		check(err)
		fmt.Println("from rank", status.Source)
	})
	// Output: from rank 0
}

// The dead are dropped in the background, and then up to four waiting spares are taken on.
func ExampleComm_Grow() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		shrinking := world.Ishrink()
		<-shrinking.Done()
		shrunk, err := shrinking.Wait(ctx)
		check(err)
		grown, err := shrunk.Grow(ctx, 4)
		check(err)
		fmt.Println("gained", grown.Size()-shrunk.Size())
	})
	// Output: gained 0
}

// A job starts two more processes of its own program, and all become one communicator. That needs `muster run`.
func ExampleComm_Spawn() {
	inJob(func(ctx context.Context, job *ft.Job, world *ft.Comm) {
		inter, isChild := job.Parent(), job.Parent() != nil
		if !isChild {
			var err error
			inter, err = world.Spawn(ctx, 0, ft.Command{Count: 2, Program: os.Args[0]})
			if errors.Is(err, ft.ErrSpawn) {
				fmt.Println("going on with", world.Size())
				return
			}
			check(err)
		}
		all, err := inter.Merge(ctx, isChild)
		check(err)
		fmt.Println("going on with", all.Size())
	})
	// Output: going on with 1
}

// A step is repeated without the dead until it has succeeded at every rank.
func ExampleComm_Shrink() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	for c := job.World(); ; {
		own, sum, succeeded := 42, 0, uint64(1)
		if err := c.Allreduce(ctx, ft.Value(&own), ft.Value(&sum), ft.Sum); ft.Recoverable(err) {
			succeeded = 0
			check(c.Revoke())
		} else {
			check(err)
		}
		everywhere, err := c.Agree(ctx, succeeded)
		if !ft.Recoverable(err) {
			check(err)
		}
		if everywhere == 1 {
			fmt.Println("sum:", sum)
			break
		}
		shrunk, err := c.Shrink(ctx)
		check(err)
		check(c.Free())
		c = shrunk
	}
	check(job.Close(ctx))
	// Output: sum: 42
}
