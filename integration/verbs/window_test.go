//go:build verbs

package verbs

import (
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestWindows(t *testing.T) {
	const ranks, size = 3, mib + 4096
	ranktest.Run(t, job(t, ranks, 2, "verbs", ""), func(r *ranktest.Rank) {
		own := allocated(r, size)
		for _, memory := range [][]uint64{ranktest.WordsIn(size), own} {
			w, err := r.World.NewWindow(r.Ctx, ft.Slice(memory))
			r.Must(err)
			countUnderLocks(r, w, memory)
			for _, n := range []int{1, 3000, size / 8} {
				passAlong(r, w, memory[:n])
			}
			r.Must(w.Free(r.Ctx))
		}
		r.Must(ft.Free(r.Job, own))
		if read := r.Metric("muster_message_bytes_total", "protocol", "get", "direction", "received"); read < size {
			r.Fatalf("only %v bytes came by RDMA", read)
		}
	})
}

// countUnderLocks has every rank add to the first word of rank 0, which starts at zero.
func countUnderLocks(r *ranktest.Rank, w *ft.Window, memory []uint64) {
	const rounds = 5
	one, before := uint64(1), uint64(0)
	for range rounds {
		r.Must(w.Lock(r.Ctx, 0, ft.Shared))
		r.Must(w.FetchAndOp(ft.Value(&one), ft.Value(&before), 0, 0, ft.Sum))
		r.Must(w.Unlock(r.Ctx, 0))
	}
	if barrier(r); r.Rank == 0 && memory[0] != uint64(rounds*r.World.Size()) {
		r.Fatalf("the count is %d", memory[0])
	}
}

// passAlong has every rank write to the next, read that back, and cancel it with an accumulate.
func passAlong(r *ranktest.Rank, w *ft.Window, memory []uint64) {
	size := r.World.Size()
	next, words, back := (r.Rank+1)%size, ranktest.Fill(make([]uint64, len(memory)), r.Rank), make([]uint64, len(memory))
	r.Must(w.Fence(r.Ctx))
	r.Must(w.Put(ft.Slice(words), next, 0))
	r.Must(w.Get(ft.Slice(back), next, 0))
	r.Must(w.Fence(r.Ctx))
	r.Verify(memory, (r.Rank+size-1)%size)
	r.Verify(back, r.Rank)
	for i := range words {
		words[i] = ranktest.Word(pattern, i) - words[i]
	}
	r.Must(w.Fence(r.Ctx))
	r.Must(w.Accumulate(ft.Slice(words), next, 0, ft.Sum))
	r.Must(w.Fence(r.Ctx))
	r.Verify(memory, pattern)
}
