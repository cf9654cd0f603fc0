package collectives

import (
	"runtime"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func allocated() int {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.TotalAlloc)
}

func TestCollectivesThatWaitForMemoryFinishOrFail(t *testing.T) {
	const calls, count = 300, 32 << 10 // in place, each needs half of its 256 KiB again
	ranktest.Run(t, pair, func(r *ranktest.Rank) {
		data := slices.Repeat([]int{1}, calls*count)
		begin := func(c *ft.Comm) (requests []ft.Request) {
			for part := range slices.Chunk(data, count) {
				requests = append(requests, c.Iallreduce(ft.Slice(part), ft.Slice(part), ft.Sum), c.Ibarrier())
			}
			return requests
		}
		if doomed := dup(r); r.Rank == 0 {
			before := allocated()
			requests := begin(doomed)
			if grown := allocated() - before; grown > 24<<20 {
				r.Errorf("beginning them took %d MiB", grown>>20)
			}
			requests[len(requests)-2].Cancel()
			for i, request := range requests {
				_, err := request.Wait(r.Ctx)
				r.Want(err, map[bool]error{false: ft.ErrRevoked, true: ft.ErrCanceled}[i == len(requests)-2])
			}
		}
		if r.Must(ft.WaitAll(r.Ctx, begin(r.World)...)); slices.Min(data) != 2 || slices.Max(data) != 2 {
			r.Error("a sum is wrong")
		}
	})
}
