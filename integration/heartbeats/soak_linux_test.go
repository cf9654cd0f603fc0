//go:build slow

package heartbeats

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var (
	soakTime    = flag.Duration("soak", 3*time.Second, "how long the soak runs")
	soakTimeout = flag.Duration("soak-timeout", timeout, "its failure timeout")
)

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

func TestSlowBusyRanksAreNotLost(t *testing.T) {
	const ranks, messageBytes, timeVariable = 8, 32 << 20, "MUSTER_TEST_SOAK"
	if ranktest.InRank() {
		check(t, flag.Set("soak", os.Getenv(timeVariable)))
	}
	spec := ranktest.Spec{Ranks: ranks, Timeout: *soakTime + 2*time.Minute, Env: []string{
		fmt.Sprint("MUSTER_FAILURE_TIMEOUT=", *soakTimeout), fmt.Sprint(timeVariable, "=", *soakTime), "MUSTER_LOG=debug",
	}}
	result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
		began, kept := time.Now(), grow(19)
		next, previous := (r.Rank+1)%ranks, (r.Rank+ranks-1)%ranks
		in, scratch := ranktest.WordsIn(messageBytes), make([]byte, 8<<20)
		rounds := 0
		for done := []int64{0}; done[0] == 0; rounds++ {
			out := ranktest.Fill(ranktest.WordsIn(messageBytes), rounds*ranks+r.Rank)
			_, err := r.World.Sendrecv(r.Ctx, ft.Slice(out), next, 0, ft.Slice(in), previous, 0)
			r.Must(err)
			r.Verify(in, rounds*ranks+previous)
			copy(out, in) // the runtime cannot preempt this
			sum := sha256.Sum256(scratch)
			copy(scratch, sum[:])
			kept.left = grow(18)
			over := []int64{0}
			if time.Since(began) > *soakTime {
				over[0] = 1
			}
			r.Must(r.World.Allreduce(r.Ctx, ft.Slice(over), ft.Slice(done), ft.Max))
		}
		if r.Rank == 0 {
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			r.Note("work", fmt.Sprintf("%d rounds and %d collections", rounds, memory.NumGC))
		}
	})
	count := func(text string) int { return strings.Count(result.Output, text) }
	if heard := count("heartbeats are heard"); heard < ranks {
		t.Errorf("only %d observers were heard from", heard)
	}
	t.Logf("%d ranks on %d cores lost nobody in %v at a timeout of %v: %s at each; %d probes and %d summonses in all",
		ranks, runtime.NumCPU(), *soakTime, *soakTimeout, result.Note("work"), count("probed a member whose"), count("summoned members"))
}
