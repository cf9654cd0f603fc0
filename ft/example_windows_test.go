package ft_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-ft/muster/ft"
)

// Each rank draws a ticket from a counter at rank 0.
func ExampleWindow() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		counter, one, ticket := int64(41), int64(1), int64(0)
		window, err := world.NewWindow(ctx, ft.Value(&counter))
		check(err)
		check(window.Lock(ctx, 0, ft.Shared))
		check(window.FetchAndOp(ft.Value(&one), ft.Value(&ticket), 0, 0, ft.Sum))
		check(window.Unlock(ctx, 0))
		check(window.Free(ctx))
		fmt.Println("ticket", ticket, "counter", counter)
	})
	// Output: ticket 41 counter 42
}

// Between two fences, each rank writes to the next.
func ExampleWindow_Fence() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		memory := make([]int, 3)
		window, err := world.NewWindow(ctx, ft.Slice(memory))
		check(err)
		_, next := neighbours(world)
		check(window.Fence(ctx))
		check(window.Put(ft.Slice([]int{1, 2}), next, 0))
		check(window.Accumulate(ft.Slice([]int{3}), next, 2, ft.Overwrite))
		check(window.Fence(ctx))
		fmt.Println(memory)
		check(window.Free(ctx))
	})
	// Output: [1 2 3]
}

// Each rank writes a column of the next one's 3 by 3 matrix, in one operation.
func ExampleWindow_PutLayout() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		matrix, column := make([]int, 9), ft.StridedLayout(3, 1, 3)
		window, err := world.NewWindow(ctx, ft.Slice(matrix))
		check(err)
		_, next := neighbours(world)
		check(window.Fence(ctx))
		check(window.PutLayout(ft.Slice([]int{1, 2, 3}), next, 1, column))
		check(window.Fence(ctx))
		fmt.Println(matrix)
		check(window.Free(ctx))
	})
	// Output: [0 1 0 0 2 0 0 3 0]
}

// Each rank adds to some bins of a histogram at rank 0, atomically, and reads them back.
func ExampleIndexedLayout() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		histogram, totals := []int{10, 20, 30, 40, 50}, make([]int, 3)
		bins := ft.IndexedLayout([]int{4, 0}, []int{1, 2})
		window, err := world.NewWindow(ctx, ft.Slice(histogram))
		check(err)
		check(window.Lock(ctx, 0, ft.Shared))
		check(window.AccumulateLayout(ft.Slice([]int{1, 2, 3}), 0, 0, bins, ft.Sum))
		check(window.GetLayout(ft.Slice(totals), 0, 0, bins))
		check(window.Unlock(ctx, 0))
		check(window.Free(ctx))
		fmt.Println(totals, histogram)
	})
	// Output: [51 12 23] [12 23 30 40 51]
}

// Only the neighbours take part in these epochs.
func ExampleWindow_Post() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		halo, edge := 0.0, 1.5
		window, err := world.NewWindow(ctx, ft.Value(&halo))
		check(err)
		previous, next := neighbours(world)
		check(window.Post([]int{previous}))
		check(window.Start(ctx, []int{next}))
		check(window.Put(ft.Value(&edge), next, 0))
		check(window.Complete(ctx))
		arrived, err := window.Test()
		if check(err); !arrived {
			check(window.Wait(ctx))
		}
		fmt.Println(halo)
		check(window.Free(ctx))
	})
	// Output: 1.5
}

// The first rank to claim a slot at rank 0 wins it.
func ExampleWindow_CompareAndSwap() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const nobody = -1
		slot, own, expected, found := nobody, world.Rank(), nobody, 0
		window, err := world.NewWindow(ctx, ft.Value(&slot))
		check(err)
		check(window.LockAll(ctx))
		check(window.CompareAndSwap(ft.Value(&own), ft.Value(&expected), ft.Value(&found), 0, 0))
		check(window.Flush(ctx, 0))
		fmt.Println("won:", found == nobody)
		check(window.UnlockAll(ctx))
		check(window.Free(ctx))
	})
	// Output: won: true
}

// A rank that died with the lock may have left a transfer between two accounts half done.
func ExampleWindow_Repair() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const total = 100
		window, err := world.NewWindow(ctx, ft.Slice([]int{60, 40}))
		check(err)
		if err = window.Lock(ctx, 0, ft.Exclusive); errors.Is(err, ft.ErrOwnerDied) {
			fmt.Println("repairing after", window.Failed())
			err = window.Repair(ctx, 0)
		}
		if ft.Recoverable(err) {
			check(window.Revoke()) // the accounts died with rank 0
			return
		}
		check(err)
		accounts := make([]int, 2)
		check(errors.Join(window.Get(ft.Slice(accounts), 0, 0), window.Flush(ctx, 0)))
		accounts[1] = total - accounts[0]
		check(errors.Join(window.Put(ft.Slice(accounts), 0, 0), window.Unlock(ctx, 0)))
		fmt.Println(accounts)
		check(window.Free(ctx))
	})
	// Output: [60 40]
}
