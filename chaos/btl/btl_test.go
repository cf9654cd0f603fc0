package btl_test

import (
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func twice(first, second *btl.Faults, transport string) ranktest.Spec {
	return ranktest.Spec{
		Ranks: 2, Transport: transport, Env: []string{"MUSTER_PROTOCOLS=eager,get"},
		Options: func(int) []ft.Option { return []ft.Option{first.Option(), second.Option(), first.Option()} },
	}
}

func TestEachOptionSeesEachAccessOnce(t *testing.T) {
	var faults [2]btl.Faults
	var seen [2]atomic.Int64
	for i := range faults {
		faults[i].Intercept(func(a btl.Access) (int, error) { seen[i].Add(int64(a.Length)); return a.Length, nil })
	}
	ranktest.Run(t, twice(&faults[0], &faults[1], "shm"), func(r *ranktest.Rank) {
		const size = 256 << 10
		data, err := ft.Alloc[byte](r.Job, size)
		r.Must(err)
		defer func() { r.Must(ft.Free(r.Job, data)) }()
		if r.Rank == 0 {
			r.Must(r.World.Send(r.Ctx, ft.Slice(data), 1, 0))
			return
		}
		_, err = r.World.Recv(r.Ctx, ft.Slice(data), 0, 0)
		if r.Must(err); seen[0].Load() != size || seen[1].Load() != size {
			r.Errorf("the options saw %d and %d of %d bytes", seen[0].Load(), seen[1].Load(), size)
		}
	})
}
