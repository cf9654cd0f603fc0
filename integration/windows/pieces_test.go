package windows

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// Rank 2 reads two words that lie in different pieces of rank 1's accumulates.
func TestAccumulateInPiecesIsAtomic(t *testing.T) {
	const n, rounds, pieceWords = 1 << 20, 8, 1 << 16
	t.Parallel()
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3}, func(r *ranktest.Rank) {
		x := expose(r, n, false)
		r.Must(x.Fence(r.Ctx))
		switch r.Rank {
		case 1:
			ones := ft.Slice(slices.Repeat([]int64{1}, n))
			for range rounds {
				r.Must(x.Accumulate(ones, 0, 0, ft.Sum))
			}
		case 2:
			for pair := make([]int64, 2); pair[0] < rounds; {
				r.Must(errors.Join(x.FetchAndOp(ft.Slice(make([]int64, 2)), ft.Slice(pair), 0, pieceWords-1, ft.Sum), x.Flush(r.Ctx, 0)))
				if pair[0] != pair[1] {
					r.Fatalf("read %v in the middle of an accumulate", pair)
				}
			}
		}
		if x.close(r); r.Rank == 0 && (slices.Min(x.memory) != rounds || slices.Max(x.memory) != rounds) {
			r.Fatalf("the sums are from %d to %d", slices.Min(x.memory), slices.Max(x.memory))
		}
	})
}

// The sizes differ, so that a buffer holds more than its operand. The race detector has a pool drop a quarter of them.
func TestLargeAccumulatesReuseTheirTargetsBuffer(t *testing.T) {
	const n, rounds = 1 << 15, 128
	t.Parallel()
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x, ones := expose(r, n, false), slices.Repeat([]int64{1}, n)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r.Must(x.Fence(r.Ctx))
		for i := 0; i < rounds && r.Rank == 1; i++ {
			r.Must(x.Accumulate(ft.Slice(ones[:n-i]), 0, 0, ft.Sum))
		}
		if x.close(r); r.Rank == 1 {
			return
		}
		runtime.ReadMemStats(&after)
		if allocated, received := after.TotalAlloc-before.TotalAlloc, uint64(8*n*rounds); allocated > received*3/4 {
			r.Fatalf("the target allocated %d bytes for operands of %d", allocated, received)
		}
		for i, sum := range x.memory {
			if want := int64(min(rounds, n-i)); sum != want {
				r.Fatalf("word %d is %d, want %d", i, sum, want)
			}
		}
	})
}

// A direct get counts its bytes as it goes, so a call that sees some but not all has had the lock in the middle of one.
func TestOtherCallsRunDuringADirectCopy(t *testing.T) {
	const n, attempts = 1 << 23, 100
	t.Parallel()
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x := expose(r, n, true)
		copy(x.memory, pattern(r.Rank, n))
		if r.Must(r.World.Barrier(r.Ctx)); r.Rank == 0 {
			r.Must(x.Lock(r.Ctx, 1, ft.Shared))
			var interleaved atomic.Bool
			got, done := make([]int64, n), make(chan error, 1)
			go func() {
				var err error
				for i := 0; i < attempts && err == nil && !interleaved.Load(); i++ {
					err = x.Get(ft.Slice(got), 1, 0)
				}
				done <- errors.Join(err, x.Unlock(r.Ctx, 1))
			}()
			for len(done) == 0 {
				if int(r.Metric("muster_message_bytes_total", "protocol", "get"))%(8*n) != 0 {
					interleaved.Store(true)
				}
			}
			if r.Must(<-done); !interleaved.Load() || !slices.Equal(got, pattern(1, n)) {
				r.Fatalf("interleaved: %v; the data is right: %v", interleaved.Load(), slices.Equal(got, pattern(1, n)))
			}
		}
		x.close(r)
	})
}

// Rank 2 reads all the blocks of rank 1's accumulates, which take 15 pieces each.
func TestAccumulateWithALayoutInPiecesIsAtomic(t *testing.T) {
	const n, rounds = 60000, 40
	t.Parallel()
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3}, func(r *ranktest.Rank) {
		x, l := expose(r, 2*n, false), strided(n, 1, 2)
		r.Must(x.Fence(r.Ctx))
		switch r.Rank {
		case 1:
			ones := ft.Slice(slices.Repeat([]int64{1}, n))
			for range rounds {
				r.Must(x.AccumulateLayout(ones, 0, 0, l.Layout, ft.Sum))
			}
		case 2:
			for zeros, found := make([]int64, 2*n), make([]int64, 2*n); found[0] < rounds; {
				r.Must(errors.Join(x.FetchAndOp(ft.Slice(zeros), ft.Slice(found), 0, 0, ft.Sum), x.Flush(r.Ctx, 0)))
				if first, last := found[0], found[2*n-2]; first != last {
					r.Fatalf("read %d and %d in the middle of an accumulate", first, last)
				}
			}
		}
		x.close(r)
	})
}
