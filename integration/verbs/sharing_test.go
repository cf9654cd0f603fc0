//go:build verbs

package verbs

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// The limit leaves rank 0 no pool, and rank 1 one block for its three peers.
func TestRanksWithTooFewLargeBuffersStayOnVerbs(t *testing.T) {
	const ranks, each = 4, 100_000 / 8
	spec := job(t, ranks, 1, "verbs", "copy")
	options := spec.Options
	spec.Options = func(rank int) []ft.Option {
		if rank < 2 {
			check(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: uint64(256+rank*512) << 10, Max: unix.RLIM_INFINITY}))
		}
		return options(rank)
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		send, received := make([]uint64, ranks*each), make([]uint64, ranks*each)
		for round := range 3 {
			salt := func(from, to int) int { return (round*ranks+from)*ranks + to }
			for peer := range ranks {
				ranktest.Fill(send[peer*each:][:each], salt(r.Rank, peer))
			}
			r.Must(r.World.Alltoall(r.Ctx, ft.Slice(send), ft.Slice(received)))
			for peer := range ranks {
				r.Verify(received[peer*each:][:each], salt(peer, r.Rank))
			}
		}
	})
}

// Nothing completes meanwhile, so the rail's poll set has no reason of its own to poll the link.
func TestAnInjectedResetReachesAnIdleLink(t *testing.T) {
	ranktest.Run(t, job(t, 2, 2, "verbs", ""), func(r *ranktest.Rank) {
		awaitRails(r, 2)
		r.Eventually("the acknowledgements", func() bool { return r.Metric("muster_queue_length", "queue", "unacknowledged") == 0 })
		if r.Note(fmt.Sprint("idle-", r.Rank), ""); r.Rank == 0 {
			r.AwaitNote("idle-1")
			before := r.Metric("muster_failovers_total")
			faults.Reset("")
			r.Eventually("the loss of a link", func() bool { return r.Metric("muster_failovers_total") > before })
			r.Note("lost", "")
		}
		r.AwaitNote("lost")
		transfer(r, ranktest.WordsIn(mib), 1)
	})
}
