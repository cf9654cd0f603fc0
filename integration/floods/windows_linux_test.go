//go:build slow

package floods

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// operation is one of a flood from rank 0 to rank 1, whose window starts as zeroes.
type operation struct {
	issue func(w *ft.Window, ones, zeroes, result ft.Buffer) error
	// after returns what each word of the window and of the result holds after n of them.
	after func(n int64) (window, result int64)
}

const untouched = -1

var (
	put = operation{
		func(w *ft.Window, ones, _, _ ft.Buffer) error { return w.Put(ones, 1, 0) },
		func(int64) (int64, int64) { return 1, untouched }}
	get = operation{
		func(w *ft.Window, _, _, result ft.Buffer) error { return w.Get(result, 1, 0) },
		func(int64) (int64, int64) { return 0, 0 }}
	accumulate = operation{
		func(w *ft.Window, ones, _, _ ft.Buffer) error { return w.Accumulate(ones, 1, 0, ft.Sum) },
		func(n int64) (int64, int64) { return n, untouched }}
	fetchAndOp = operation{
		func(w *ft.Window, ones, _, result ft.Buffer) error { return w.FetchAndOp(ones, result, 1, 0, ft.Sum) },
		func(n int64) (int64, int64) { return n, n - 1 }}
	compareAndSwap = operation{
		func(w *ft.Window, ones, zeroes, result ft.Buffer) error {
			return w.CompareAndSwap(ones, zeroes, result, 1, 0)
		},
		func(int64) (int64, int64) { return 1, 1 }}
)

type windowFlood struct {
	operation
	n, bytes int
	windows  int  // among which the operations are spread, if there is more than one
	frozen   bool // the target is stopped while they are issued
}

func (f windowFlood) run(r *ranktest.Rank) {
	words := func(value int64) []int64 { return slices.Repeat([]int64{value}, f.bytes/8) }
	memory, ones, zeroes, result := words(0), ft.Slice(words(1)), ft.Slice(words(0)), words(untouched)
	windows := make([]*ft.Window, max(f.windows, 1))
	for i := range windows {
		w, err := r.World.NewWindow(r.Ctx, ft.Slice(memory))
		r.Must(errors.Join(err, w.Fence(r.Ctx)))
		windows[i] = w
	}
	if r.Rank == 0 {
		whileFrozen(r, f.frozen, func() {
			repeat(r, f.n, func(i int) error { return f.issue(windows[i%len(windows)], ones, zeroes, ft.Slice(result)) })
		})
	}
	for _, w := range windows {
		r.Must(w.Free(r.Ctx))
	}
	got := memory
	want, wantResult := f.after(int64(f.n))
	if r.Rank == 0 {
		got, want = result, wantResult
	}
	if !slices.Equal(got, words(want)) {
		r.Fatalf("rank %d has words from %d to %d, want %d", r.Rank, slices.Min(got), slices.Max(got), want)
	}
}

func whileFrozen(r *ranktest.Rank, frozen bool, act func()) {
	if frozen {
		defer r.Freeze(1)()
	}
	act()
}

func TestSlowOneEpochOfManyOperations(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]windowFlood{
		"Get of 8192":            {operation: get, n: 200_000, bytes: 8192},
		"Get of 8200":            {operation: get, n: 20_000, bytes: 8200},
		"Get on 200 windows":     {operation: get, n: 20_000, bytes: 8192, windows: 200},
		"Get from a frozen rank": {operation: get, n: 20_000, bytes: 8192, frozen: true},
		"Put of 8192":            {operation: put, n: 20_000, bytes: 8192, frozen: true},
		"Put of 32768":           {operation: put, n: 5000, bytes: 32768},
		"Accumulate of 8192":     {operation: accumulate, n: 20_000, bytes: 8192, frozen: true},
		"Accumulate of 1 MiB":    {operation: accumulate, n: 160, bytes: 1 << 20},
		"FetchAndOp of 1 MiB":    {operation: fetchAndOp, n: 100, bytes: 1 << 20, frozen: true},
		"CompareAndSwap of 4096": {operation: compareAndSwap, n: 20_000, bytes: 4096, frozen: true},
	} {
		t.Run(name, func(t *testing.T) { flood(t, f.run) })
	}
}

func TestSlowEpochOfTinyOrHugeOperations(t *testing.T) {
	for name, f := range map[string]windowFlood{
		"Get":            {operation: get, n: 1_000_000, bytes: 8},
		"Put":            {operation: put, n: 1_000_000, bytes: 8},
		"FetchAndOp":     {operation: fetchAndOp, n: 250_000, bytes: 8, frozen: true},
		"CompareAndSwap": {operation: compareAndSwap, n: 100, bytes: 1 << 20},
	} {
		t.Run(name, func(t *testing.T) { flood(t, f.run) })
	}
}

func TestSlowLocksAndFlushesThatAreGivenUp(t *testing.T) {
	flood(t, func(r *ranktest.Rank) {
		memory := make([]int64, 1)
		w, err := r.World.NewWindow(r.Ctx, ft.Slice(memory))
		r.Must(err)
		if r.Rank == 0 {
			ended, cancel := context.WithCancel(r.Ctx)
			cancel()
			r.Must(w.Lock(r.Ctx, 1, ft.Shared))
			whileFrozen(r, true, func() {
				r.Must(w.Put(ft.Slice([]int64{7}), 1, 0))
				repeat(r, 200_000, func(int) error {
					r.Want(w.Lock(ended, 1, ft.Exclusive), context.Canceled)
					r.Want(w.Flush(ended, 1), context.Canceled)
					return nil
				})
			})
			r.Must(errors.Join(w.Unlock(r.Ctx, 1), w.Lock(r.Ctx, 1, ft.Exclusive), w.Unlock(r.Ctx, 1)))
		}
		if r.Must(w.Free(r.Ctx)); r.Rank == 1 && memory[0] != 7 {
			r.Fatal("the put was lost")
		}
	})
}

func TestSlowManyGoroutinesWaitForOneLock(t *testing.T) {
	const goroutines = 2000
	flood(t, func(r *ranktest.Rank) {
		memory := make([]int64, 1)
		w, err := r.World.NewWindow(r.Ctx, ft.Slice(memory))
		r.Must(err)
		var all sync.WaitGroup
		for range goroutines * (1 - r.Rank) {
			all.Go(func() {
				var n int64
				err := errors.Join(w.Lock(r.Ctx, 1, ft.Exclusive), w.Get(ft.Value(&n), 1, 0), w.Flush(r.Ctx, 1))
				n++
				if err = errors.Join(err, w.Put(ft.Value(&n), 1, 0), w.Unlock(r.Ctx, 1)); err != nil {
					r.Error(err)
				}
			})
		}
		all.Wait()
		if r.Must(w.Free(r.Ctx)); r.Rank == 1 && memory[0] != goroutines {
			r.Fatalf("%d increments under the lock gave %d", goroutines, memory[0])
		}
	})
}

// The second window shows that the first gave its credit back.
func TestSlowRevokeOvertakesOperationsThatWaitForCredit(t *testing.T) {
	const n, bytes, credited = 2000, 8192, 1 << 20 / 8192
	flood(t, func(r *ranktest.Rank) {
		memories, windows := make([][]int64, 2), make([]*ft.Window, 2)
		for i := range windows {
			memories[i] = make([]int64, bytes/8)
			w, err := r.World.NewWindow(r.Ctx, ft.Slice(memories[i]))
			r.Must(errors.Join(err, w.Fence(r.Ctx), r.World.Barrier(r.Ctx)))
			windows[i] = w
		}
		if ones := ft.Slice(slices.Repeat([]int64{1}, bytes/8)); r.Rank == 0 {
			whileFrozen(r, true, func() {
				for _, w := range windows {
					repeat(r, n, func(int) error { return w.Accumulate(ones, 1, 0, ft.Sum) })
					r.Must(w.Revoke())
				}
			})
		}
		for i, w := range windows {
			r.Want(w.Free(r.Ctx), ft.ErrRevoked)
			if ahead := memories[i][0]; r.Rank == 1 && (ahead > credited || ahead < credited/2) {
				r.Fatalf("the revoke of window %d came behind %d operations, and there is credit for %d", i, ahead, credited)
			}
		}
	})
}
