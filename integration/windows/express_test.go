package windows

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// play does operations on rank 1 that a seed chooses, many of them invalid, and returns all that they gave.
func play[T comparable](r *ranktest.Rank, w *ft.Window, length int, number func(int) T) (log []string) {
	random := rand.New(rand.NewPCG(ranktest.Seed, 0))
	ops := []ft.Op{ft.Sum, ft.Sum, ft.Prod, ft.Min, ft.Max, ft.BitAnd, ft.BitOr, ft.BitXor, ft.Overwrite, {}, ft.NewOp(func(_, _ []T) {}, true)}
	for range 2000 {
		n := 1
		if random.IntN(16) == 0 {
			n = random.IntN(9)
		}
		var memories [][]T
		buffer := func() ft.Buffer {
			memory := make([]T, 2*n+1)
			for i := range memory {
				memory[i] = number(random.IntN(4))
			}
			memories = append(memories, memory)
			odd := []ft.Buffer{ft.Strided(memory, n, 1, 2), ft.Slice(memory), ft.Slice(make([]uint16, 4)), ft.Slice([]string{""}), {}}
			if i := random.IntN(100); i < len(odd) {
				return odd[i]
			}
			return ft.Slice(memory[:n])
		}
		a, b, c, op := buffer(), buffer(), buffer(), ops[random.IntN(len(ops))]
		target, offset := 1, random.IntN(length+3)-1
		if i := random.IntN(100); i < 4 {
			target, offset = []int{0, 2, ft.ProcNull, 1}[i], 1<<61
		}
		err := []func() error{
			func() error { return w.Put(a, target, offset) },
			func() error { return w.Get(a, target, offset) },
			func() error { return w.Accumulate(a, target, offset, op) },
			func() error { return w.FetchAndOp(a, b, target, offset, op) },
			func() error { return w.CompareAndSwap(a, b, c, target, offset) },
		}[random.IntN(5)]()
		log = append(log, fmt.Sprint(err, w.Flush(r.Ctx, target), memories))
	}
	return log
}

// compareMappedWithHeap plays the same on both kinds of memory. The windows begin at skip, to vary their alignment.
func compareMappedWithHeap[T comparable](r *ranktest.Rank, skip int, number func(int) T) {
	const length = 11
	mapped, err := ft.Alloc[T](r.Job, skip+length+1)
	r.Must(err)
	var logs [2][]string
	for i, memory := range [][]T{mapped, make([]T, len(mapped))} {
		w, err := r.World.NewWindow(r.Ctx, ft.Slice(memory[skip:][:length]))
		if r.Must(err); r.Rank == 0 {
			r.Must(w.Lock(r.Ctx, 1, ft.Exclusive))
			logs[i] = play(r, w, length, number)
			r.Must(w.Unlock(r.Ctx, 1))
		}
		r.Must(w.Free(r.Ctx))
		logs[i] = append(logs[i], fmt.Sprint(memory))
	}
	for i, got := range logs[0] {
		if got != logs[1][i] {
			r.Fatalf("step %d on %T gave\n%s\non mapped memory, and else\n%s\nreplay with MUSTER_TEST_SEED=%d", i, mapped, got, logs[1][i], ranktest.Seed)
		}
	}
	r.Must(ft.Free(r.Job, mapped))
}

func TestMappedMemoryGivesTheSameResultsAndErrors(t *testing.T) {
	type pair struct{ A, B int16 }
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		compareMappedWithHeap(r, 0, func(i int) int64 { return int64(i - 1) })
		compareMappedWithHeap(r, 1, func(i int) int32 { return int32(i - 1) })
		compareMappedWithHeap(r, 3, func(i int) uint8 { return uint8(i - 1) })
		compareMappedWithHeap(r, 0, func(i int) float64 { return float64(i) - 1.5 })
		compareMappedWithHeap(r, 1, func(i int) float32 { return float32(i) - 1.5 })
		compareMappedWithHeap(r, 0, func(i int) complex64 { return complex(float32(i), -1) })
		compareMappedWithHeap(r, 0, func(i int) [2]int32 { return [2]int32{-int32(i), 1} })
		compareMappedWithHeap(r, 0, func(i int) [2]int64 { return [2]int64{-int64(i), 1} })
		compareMappedWithHeap(r, 1, func(i int) ft.Float16 { return ft.ToFloat16(float32(i) - 1.5) })
		compareMappedWithHeap(r, 0, func(i int) [2]ft.BFloat16 { return [2]ft.BFloat16{ft.ToBFloat16(float32(i) - 1.5), 1} })
		compareMappedWithHeap(r, 1, func(i int) pair { return pair{int16(i), -1} })
	})
}

// smallOperations returns one of each kind on the first word of rank 1.
func smallOperations(w *ft.Window) []func() error {
	one, old := ft.Slice([]int64{1}), ft.Slice([]int64{0})
	return []func() error{
		func() error { return w.Put(one, 1, 0) },
		func() error { return w.Get(old, 1, 0) },
		func() error { return w.Accumulate(one, 1, 0, ft.Sum) },
		func() error { return w.FetchAndOp(one, old, 1, 0, ft.Max) },
		func() error { return w.CompareAndSwap(one, one, old, 1, 0) },
	}
}

func flushEach(r *ranktest.Rank, w *ft.Window, operations []func() error) {
	for _, operate := range operations {
		r.Must(operate())
		r.Must(w.Flush(r.Ctx, 1))
	}
}

func TestSmallOperationAndFlushTakeOneMessageOrNone(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		for each, alloc := range []bool{true, false} {
			x := expose(r, 1, alloc)
			if operations := smallOperations(x.Window); r.Rank == 0 {
				checkCost(r, x.Window, operations, 2*each)
				r.Note(fmt.Sprint("counted", each), "")
			}
			r.AwaitNote(fmt.Sprint("counted", each))
			x.close(r)
		}
	})
}

// checkCost counts the frames and allocations of operations on rank 1, each with its Flush.
func checkCost(r *ranktest.Rank, w *ft.Window, operations []func() error, framesEach int) {
	r.Helper()
	r.Must(w.Lock(r.Ctx, 1, ft.Shared))
	flushEach(r, w, operations)
	before := r.Metric("muster_rail_frames_total")
	flushEach(r, w, operations)
	if frames := int(r.Metric("muster_rail_frames_total") - before); frames != framesEach*len(operations) {
		r.Fatalf("%d frames went to and fro for %d operations, want %d for each", frames, len(operations), framesEach)
	}
	if allocs := ranktest.AllocationsPerRun(100, func() { flushEach(r, w, operations) }); allocs != 0 {
		r.Fatalf("%v allocations with %d frames for each operation", allocs, framesEach)
	}
	if ranktest.AllocationsPerRun(1, func() { r.Want(w.Flush(r.Ctx, 2), ft.ErrInvalid) }) == 0 {
		r.Fatal("the count misses a call that allocates")
	}
	r.Must(w.Unlock(r.Ctx, 1))
}

// Each step follows operations that took the express paths, and must close those.
func TestMappedOperationsEndWithTheirEpoch(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x := expose(r, 1, true)
		if r.Rank == 1 {
			r.Must(errors.Join(x.Post([]int{0}), x.Wait(r.Ctx), x.Fence(r.Ctx), x.Fence(r.Ctx), x.Fence(r.Ctx)))
			r.Want(x.Fence(r.Ctx), ft.ErrRevoked)
			r.Want(x.Free(r.Ctx), ft.ErrRevoked)
			x.free()
			return
		}
		operations := smallOperations(x.Window)
		epoch := func(opened error, end func() error, operation, flush error) {
			r.Helper()
			r.Must(opened)
			flushEach(r, x.Window, operations)
			r.Want(x.Flush(nil, 1), ft.ErrInvalid) //nolint:staticcheck // the misuse under test
			r.Must(end())
			before := r.Metric("muster_messages_total", "protocol", "put")
			for _, operate := range operations {
				if err := operate(); !errors.Is(err, operation) {
					r.Fatalf("an operation gave %v, want %v", err, operation)
				}
			}
			if r.Want(x.Flush(r.Ctx, 1), flush); r.Metric("muster_messages_total", "protocol", "put") != before {
				r.Fatal("an operation was carried out")
			}
		}
		epoch(x.Lock(r.Ctx, 1, ft.Shared), func() error { return x.Unlock(r.Ctx, 1) }, ft.ErrInvalid, ft.ErrInvalid)
		epoch(x.LockAll(r.Ctx), func() error { return x.UnlockAll(r.Ctx) }, ft.ErrInvalid, ft.ErrInvalid)
		epoch(x.Start(r.Ctx, []int{1}), func() error { return x.Complete(r.Ctx) }, ft.ErrInvalid, ft.ErrInvalid)
		epoch(x.Fence(r.Ctx), func() error {
			r.Must(errors.Join(x.Fence(r.Ctx), operations[0]()))
			r.Want(x.Lock(r.Ctx, 0, ft.Shared), ft.ErrInvalid)
			return errors.Join(x.Fence(r.Ctx), x.Lock(r.Ctx, 0, ft.Shared), x.Unlock(r.Ctx, 0))
		}, ft.ErrInvalid, ft.ErrInvalid)
		epoch(x.Lock(r.Ctx, 1, ft.Shared), x.Revoke, nil, ft.ErrRevoked)
		r.Want(x.Free(r.Ctx), ft.ErrRevoked)
		x.free()
	})
}

func TestMappedOperationsEndWithTheirWindow(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x := expose(r, 1, true)
		operations := smallOperations(x.Window)
		if r.Must(x.Fence(r.Ctx)); r.Rank == 0 {
			flushEach(r, x.Window, operations)
		}
		x.close(r)
		for _, operate := range append(operations, func() error { return x.Flush(r.Ctx, 1) }) {
			r.Want(operate(), ft.ErrInvalid)
		}
	})
}

func TestMappedOperationsEndWithTheirTarget(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm", Lost: []int{1}}, func(r *ranktest.Rank) {
		x := expose(r, 1, true)
		if r.Rank == 1 {
			r.AwaitNote("mapped")
			r.Die()
		}
		r.Must(x.LockAll(r.Ctx))
		flushEach(r, x.Window, smallOperations(x.Window))
		r.Note("mapped", "")
		r.AwaitFailed(1)
		r.Want(x.Flush(r.Ctx, 1), ft.ErrProcFailed)
		for _, operate := range smallOperations(x.Window) {
			r.Must(operate())
		}
		r.Want(x.UnlockAll(r.Ctx), ft.ErrProcFailed)
		r.Want(x.Free(r.Ctx), ft.ErrProcFailed)
		x.free()
	})
}

func TestMappedOperationsEndWhenCloseBegins(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x := expose(r, 1, true)
		if r.Rank == 0 {
			operations, closed, posted := smallOperations(x.Window), make(chan error), r.World.Irecv(ft.Buffer{}, 1, 0)
			r.Must(x.Lock(r.Ctx, 1, ft.Shared))
			flushEach(r, x.Window, operations)
			go func() { closed <- r.Job.Close(r.Ctx) }()
			r.Want(ft.WaitAll(r.Ctx, posted), ft.ErrClosed)
			for _, operate := range append(operations, func() error { return x.Flush(r.Ctx, 1) }) {
				r.Want(operate(), ft.ErrClosed)
			}
			r.Note("refused", "")
			r.Must(<-closed)
		} else {
			r.AwaitNote("refused")
			r.Must(r.Job.Close(r.Ctx))
		}
		x.free()
	})
}
