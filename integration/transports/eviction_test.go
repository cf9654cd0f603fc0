package transports

import (
	"os"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func descriptors(r *ranktest.Rank) int {
	open, err := os.ReadDir("/dev/fd")
	r.Must(err)
	return len(open)
}

func TestIdleLinksAreEvictedAndAJobGoesOnToLoseARank(t *testing.T) {
	const ranks, peers, victim = 6, 1, 5
	limit := func(cfg *comm.Config) error { cfg.Hooks.LinkedPeers = peers; return nil }
	spec := ranktest.Spec{
		Ranks: ranks, Transport: "tcp", Lost: []int{victim},
		Options: func(int) []ft.Option { return []ft.Option{limit, ft.WithInterfaces(railA, railB)} },
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		before := descriptors(r)
		// Notes stand in for barriers, which would use the links.
		meet := func(at byte) {
			r.Note(string([]byte{at, 'a' + byte(r.Rank)}), "")
			for rank := range byte(ranks) {
				r.AwaitNote(string([]byte{at, 'a' + rank}))
			}
		}
		for round := range 2 {
			allToAll(r, round)
			r.Eventually("the evictions", func() bool {
				return r.Metric("muster_rail_links", "transport", "tcp") <= 2*peers && descriptors(r) <= before+2*peers
			})
			meet('A' + byte(round))
		}
		if n := r.Metric("muster_failovers_total"); n > 0 || len(r.World.Failed()) > 0 {
			r.Fatalf("%v failovers, and ranks %v have failed", n, r.World.Failed())
		}
		if meet('C'); r.Rank == victim {
			r.Die()
		}
		_, err := r.World.Recv(r.Ctx, ft.Slice(make([]byte, 1)), victim, 0)
		r.Want(err, ft.ErrProcFailed)
	})
}
