//go:build slow

package integration

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
	"github.com/muster-ft/muster/internal/tool/campaign/nemesis"
)

var containerSeed = flag.Uint64("containers.seed", rand.Uint64N(1e6), "the first seed of TestSlowContainers")

// An outcome says which ranks a scenario must cost, given its faults. These restate the failure model
// apart from the checkers, so that one mistake cannot hide another.
type outcome func(first, last history.Fault) []int

func nobody(_, _ history.Fault) []int      { return nil }
func struck(_, last history.Fault) []int   { return last.Ranks }
func stranded(_, last history.Fault) []int { return last.Stranded }

// higherSide is the one without the lowest rank.
func higherSide(_, last history.Fault) []int {
	if last.Ranks[0] < last.Peers[0] {
		return last.Peers
	}
	return last.Ranks
}

// smallerSide is the victim of a pause too, which has no other side.
func smallerSide(_, f history.Fault) []int {
	switch {
	case len(f.Ranks) == len(f.Peers):
		return higherSide(f, f)
	case len(f.Peers) == 0 || len(f.Ranks) < len(f.Peers):
		return f.Ranks
	}
	return f.Peers
}

var outcomes = map[string]outcome{
	"kill": struck, "kill-many": struck, "kill-both": struck, "lose-machine": struck, "near-miss": smallerSide,
	"pause": struck, "isolate": struck, "blackout": struck, "self-fence": struck, "etcd-restarts": struck,
	"split": struck, "split-etcd": stranded, "lose-grace": stranded, "cut-pair": higherSide,
	"split-tie": func(kill, split history.Fault) []int { return slices.Concat(kill.Ranks, higherSide(kill, split)) },
	"one-way":   smallerSide,
	"cut-rail":  nobody, "swap-rails": nobody, "blip": nobody, "cut-etcd": nobody, "kill-leader": nobody, "freeze-leader": nobody,
	"lose-quorum": nobody, "revoke-leases": nobody, "etcd-down": nobody,
}

// TestSlowContainers runs every fault once on five pods of two machines. The long ones go
// first, and leave one cluster free for the rest meanwhile.
func TestSlowContainers(t *testing.T) {
	scenarios, err := nemesis.Select([]string{"long", "short"})
	if err != nil {
		t.Fatal(err)
	}
	source, err := cluster.FindSource(".")
	if err != nil {
		t.Fatal(err)
	}
	results := map[string]nemesis.Result{}
	err = nemesis.Campaign{
		Source: source, Plans: nemesis.Plans(scenarios, *containerSeed, len(scenarios)), Parallel: 4,
		Status:   func(line string) { t.Log(line) },
		Finished: func(r nemesis.Result) { results[r.Scenario.Name] = r },
	}.Run(untilCleanup(t))
	if err != nil {
		t.Error(err)
	}
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			r, ran := results[s.Name]
			if !ran {
				t.Fatal("it did not run")
			}
			judgeRun(t, r)
		})
	}
}

// untilCleanup ends early enough for the containers to be removed, on Ctrl-C or before the test times out.
func untilCleanup(t *testing.T) context.Context {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	t.Cleanup(stop)
	if deadline, ok := t.Deadline(); ok {
		ctx, stop = context.WithDeadline(ctx, deadline.Add(-time.Minute))
		t.Cleanup(stop)
	}
	return ctx
}

func judgeRun(t *testing.T, r nemesis.Result) {
	h := r.History
	for _, f := range h.Faults {
		t.Logf("%v: %s", f, f.Proof)
	}
	t.Logf("lost %s; the longest pause between survivors was %v", history.Name("rank", h.Lost()), r.LongestPause().Round(time.Millisecond))
	if took, ok := r.Detection(); ok {
		t.Logf("all survivors knew in %v", took.Round(time.Millisecond))
	}
	for _, problem := range r.Problems() {
		t.Error(problem)
	}
	if spared := len(h.Lost()) == 0 && r.Scenario.Name == "near-miss"; !t.Failed() && !spared {
		want := outcomes[r.Scenario.Name](h.Faults[0], h.Faults[len(h.Faults)-1])
		if !slices.Equal(h.Lost(), slices.Sorted(slices.Values(want))) {
			t.Errorf("want the loss of %s", history.Name("rank", want))
		}
	}
	for e := range h.Of(history.Verdict) {
		// Waiting for the lease would give the right verdict too, but seconds late.
		if r.Scenario.Name == "kill" && e.Text != ft.CauseUnreachable.String() {
			t.Errorf("rank %d learnt of the kill as %q, and not from the reset links", e.Rank, e.Text)
		}
	}
	if t.Failed() {
		for rank, log := range r.Logs {
			t.Logf("rank %d logged:\n%s", rank, log)
		}
		t.Log("replay:", r.Replay())
	}
}
