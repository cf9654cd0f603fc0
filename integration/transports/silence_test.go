package transports

import (
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestAPausedPeerHasNoRailShunned(t *testing.T) {
	t.Parallel()
	ranktest.Run(t, onTwoRails(2), func(r *ranktest.Rank) {
		words := ranktest.WordsIn(8)
		awaitRails(r, railA, railB)
		if r.Rank == 0 {
			r.AwaitNote("ready")
			thaw := r.Freeze(1)
			transfer(r, words, 1)
			r.Eventually("all the rails to stall", func() bool { return r.Metric("muster_rail_links", "transport", "tcp") == 0 })
			if n := r.Metric("muster_failovers_total") + r.Metric("muster_rail_shuns_total"); n > 0 {
				r.Errorf("rails were shunned or dropped %v times", n)
			}
			thaw()
		} else {
			r.Note("ready", "")
			transfer(r, words, 1)
		}
		awaitRails(r, railA, railB)
		nobodyFailed(r)
	})
}

// The peer has one thread, and makes no call while the sender's stream has to move.
func TestTheStreamLeavesACutRailWhileThePeerComputes(t *testing.T) {
	spec := onTwoRails(2)
	spec.Env = []string{"GOMAXPROCS=1"}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		words := ranktest.WordsIn(8 << 10)
		awaitRails(r, railA, railB)
		if r.Rank == 1 {
			var done atomic.Bool
			go func() { r.AwaitNote("moved"); done.Store(true) }()
			for !done.Load() {
			}
			receive(r, words, 0, 1)
			receive(r, words, 0, 2)
		} else {
			rail, before := railB, bytesOn(r, railA, "sent")
			if transfer(r, words, 1); bytesOn(r, railA, "sent")-before >= 8*len(words) {
				rail = railA
			}
			faults.Cut(rail)
			r.Must(r.World.Send(r.Ctx, ft.Slice(ranktest.Fill(words, 2)), 1, 0))
			r.Eventually("the shun, and the acknowledgement", func() bool {
				return r.Metric("muster_rail_shuns_total", "rail", rail) > 0 && r.Metric("muster_queue_length", "queue", "unacknowledged") == 0
			})
			r.Note("moved", "")
		}
		nobodyFailed(r)
	})
}
