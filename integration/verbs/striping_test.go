//go:build verbs

package verbs

import (
	"fmt"
	"testing"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// rates, in bytes a second, make the wires slower than the emulated processors. Otherwise a piece would end as it
// was posted, and one rail would do as well as two.
var rates = [2]float64{4e6, 8e6}

func TestTwoRailsShareAGetAndOneIsCut(t *testing.T) {
	for rail := 0; rail < 2 && !ranktest.InRank(); rail++ {
		check(t, run(fmt.Sprintf("tc qdisc add dev a%d root netem rate %.0fbps", rail, rates[rail])))
		t.Cleanup(func() { check(t, run(fmt.Sprintf("tc qdisc del dev a%d root", rail))) })
	}
	runCut(t, job(t, 2, 2, "verbs", ""), blackHole, func(r *ranktest.Rank) {
		awaitRails(r, 2)
		words := ranktest.WordsIn(large)
		cut, before := cutMidway(r, blackHole, words)
		ranktest.Fill(words, pattern)
		checkFailure(r, "get", blackHole, cut)
		if moved := bytesBy(r, "get"); moved != large || r.Metric("muster_fallbacks_total") > 0 {
			r.Fatalf("only %d bytes went by get", moved)
		}
		if r.Rank == 1 {
			r.Note("rails", checkShares(r, cut, before))
		}
		repair(r, blackHole, cut, 2)
		r.Verify(words, pattern)
	})
}

// checkShares compares the receiver's counters with the kernel's, and describes both.
func checkShares(r *ranktest.Rank, cut int, before [2]int) (figures string) {
	for rail, early := range before {
		name := railName(r.Rank, rail)
		got := int(r.Metric("muster_rail_bytes_total", "rail", name, "direction", "received"))
		bandwidth := r.Metric("muster_rail_bandwidth_bytes_per_second", "rail", name)
		latency := r.Metric("muster_rail_latency_seconds", "rail", name)
		figures += fmt.Sprintf("\n%s: %d B on the wire before the cut, %d B in all, %.1f MB/s, %.0f µs, cut %v",
			name, early, got, bandwidth/1e6, latency*1e6, rail == cut)
		// A busy host can make a rail slower than its rate, but nothing makes it faster.
		if early < mib/2 || got < mib/2 || rail == cut && got > large/2 || bandwidth == 0 || bandwidth > 1.5*rates[rail] || latency < 10e-6 {
			r.Fatal(figures)
		}
	}
	return figures
}
