//go:build slow

package main

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/testing/simulator/scenario"
	"github.com/muster-ft/muster/internal/testing/simulator/translate"
)

// TestSlowSimulator builds one worker for all its parts. The planted bugs are in it, but off.
func TestSlowSimulator(t *testing.T) {
	worker, err := builder{dir: t.TempDir(), bugs: bugs}.build()
	if err != nil {
		t.Fatal(err)
	}
	c := campaign{worker: worker, first: 1, runs: 3000, workers: runtime.NumCPU()}

	t.Run("a sample passes", func(t *testing.T) {
		if err := c.report(t.Output()); err != nil {
			t.Error(err)
		}
	})

	t.Run("a seed replays whatever ran before it", func(t *testing.T) {
		const runs = 100
		digests := func(c campaign) map[uint64]uint64 {
			seeds := map[uint64]uint64{}
			if err := c.play(func(r scenario.Result) bool { seeds[r.Digest] = r.Seed; return true }); err != nil {
				t.Fatal(err)
			}
			return seeds
		}
		inOneProcess := digests(campaign{worker: worker, first: 1, runs: runs, workers: 1})
		inMany := digests(campaign{worker: worker, first: 1, runs: runs, workers: runs / 4})
		if len(inOneProcess) != runs || !maps.Equal(inOneProcess, inMany) {
			t.Errorf("the seeds by digest are\n%v\nand then\n%v", inOneProcess, inMany)
		}
	})

	t.Run("a member's load on etcd does not grow with the job", func(t *testing.T) {
		s := scaling{Scale: scenario.Scale{Seed: 1, PerHost: 8, Lost: 16}, sizes: []int{80, 240}}
		if err := s.report(worker, false, t.Output()); err != nil {
			t.Error(err)
		}
	})

	t.Run("a large job recovers", func(t *testing.T) {
		for _, scale := range []scenario.Scale{{PerHost: 1}, {PerHost: 4, Silent: true}} {
			scale.Seed, scale.Members, scale.Lost = 1, 80, 16
			total, err := scaling{Scale: scale}.play(worker, false, t.Output())
			if err != nil {
				t.Errorf("%+v: %v", scale, err)
			}
			// Telling each contact of each verdict takes several times as many.
			if each := total.Rails.Relays / scale.Members; each > 2*scale.Lost {
				t.Errorf("%+v: each member sends %d messages of verdicts", scale, each)
			}
		}
	})

	// The rest take minutes, and have their own command.
	t.Run("a planted bug of each area is caught", func(t *testing.T) {
		sample := strings.Fields("no-redial credit-ignored one-flight-settled verdicts-not-applied absence-withheld claim-unconfirmed dead-holder-kept " +
			"plan-outlives-layout padding-not-cleared no-hand-over segment-reused-in-write")
		chosen := slices.DeleteFunc(slices.Clone(bugs), func(b bug) bool { return !slices.Contains(sample, b.name) })
		if len(chosen) != len(sample) {
			t.Fatalf("only %d of the bugs %q exist", len(chosen), sample)
		}
		if err := c.hunt(chosen, t.Output()); err != nil {
			t.Error(err)
		}
	})
}

func TestSlowWhatIsNotSimulatedIsRefused(t *testing.T) {
	r := rules()
	delete(r.Names, "time.AfterFunc")
	r.Bodies["nowhere.Function"] = "return"
	dir, _ := os.Getwd()
	_, err := translate.Program(dir, here+"worker", r)
	for _, want := range []string{"time.AfterFunc is not simulated", "there is no function nowhere.Function"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
