package agree_test

import (
	"flag"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"testing"
)

var (
	seeds     = flag.Int("seeds", 3000, "random scenarios to run")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
	schedules = flag.Int("schedules", 3, "orders of events to try for each placement of deaths")
)

func play(t *testing.T, s Scenario) Result {
	t.Helper()
	result, err := Run(s)
	if err != nil {
		t.Fatalf("%v\nin %+v", err, s)
	}
	return result
}

// randomScenario favours small groups and deaths near the root, where the hard cases are.
func randomScenario(seed uint64) Scenario {
	random := rand.New(rand.NewPCG(seed, 1))
	s := Scenario{Ranks: 1 + random.IntN(4<<random.IntN(5)), Agreements: 1 + random.IntN(4), Seed: seed}
	if random.IntN(4) == 0 {
		s.Absent = random.Perm(min(s.Ranks, 2<<random.IntN(3)))
		s.Absent = s.Absent[:random.IntN(len(s.Absent)+1)]
	}
	pool := min(s.Ranks, 2<<random.IntN(6))
	for _, victim := range random.Perm(pool)[:random.IntN(pool+1)] {
		s.Deaths = append(s.Deaths, Death{Rank: victim, After: random.IntN(4 << random.IntN(3)), Lingers: random.IntN(4) == 0})
	}
	return s
}

func TestRandomScenarios(t *testing.T) {
	deaths := 0
	for seed := *firstSeed; seed < *firstSeed+uint64(*seeds); seed++ {
		result, err := Run(randomScenario(seed))
		if err != nil {
			t.Fatalf("%v\nin %+v\nreplay with -seed %d -seeds 1", err, randomScenario(seed), seed)
		}
		deaths += len(result.Dead)
	}
	t.Logf("%d runs with %d deaths", *seeds, deaths)
}

// TestEveryPlacementOfTwoDeaths moves each death later, message by message, until it no longer happens.
func TestEveryPlacementOfTwoDeaths(t *testing.T) {
	runs := 0
	var place func(s Scenario)
	place = func(s Scenario) {
		for victim := range s.Ranks {
			if len(s.Deaths) == 1 && s.Deaths[0].Rank == victim {
				continue
			}
			for after, landed := 0, true; landed; after++ {
				next := s
				next.Deaths = append(s.Deaths[:len(s.Deaths):len(s.Deaths)], Death{Rank: victim, After: after})
				landed = false
				for next.Seed = range uint64(*schedules) {
					runs++
					landed = play(t, next).Sent[victim] >= after || landed
				}
				if landed && len(next.Deaths) == 1 {
					place(next)
				}
			}
		}
	}
	for ranks := 1; ranks <= 5; ranks++ {
		place(Scenario{Ranks: ranks, Agreements: 2})
	}
	t.Log(runs, "runs")
}

// TestConvictedRootThatRunsOnCannotSplitTheOutcome dwells on the case that ballots exist for.
func TestConvictedRootThatRunsOnCannotSplitTheOutcome(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*seeds); seed++ {
		random := rand.New(rand.NewPCG(seed, 3))
		s := Scenario{Ranks: 6 + random.IntN(6), Agreements: 2, Seed: seed}
		for victim := range 2 + random.IntN(3) {
			s.Deaths = append(s.Deaths, Death{Rank: victim, After: random.IntN(8), Lingers: true})
		}
		play(t, s)
	}
}

func TestASeedReplaysItsRun(t *testing.T) {
	for seed := range uint64(100) {
		if first, second := play(t, randomScenario(seed)), play(t, randomScenario(seed)); !reflect.DeepEqual(first, second) {
			t.Fatalf("seed %d gave %+v and then %+v", seed, first, second)
		}
	}
}

func TestStepsGrowAsLogN(t *testing.T) {
	for _, n := range []int{16, 64, 256, 1024, 4096} {
		logN := int64(bits.Len(uint(n)) - 1)
		calm := play(t, Scenario{Ranks: n, Agreements: 1, Lockstep: true})
		// The root dies in the middle of telling its children, and so do an inner rank and a leaf before they start.
		deaths := []Death{{Rank: 0, After: 3}, {Rank: 5}, {Rank: n - 1}}
		stormy := play(t, Scenario{Ranks: n, Agreements: 1, Deaths: deaths, Lockstep: true})
		t.Logf("%4d ranks: %2d steps, and %2d with 3 deaths", n, calm.Steps, stormy.Steps)
		if len(stormy.Dead) != len(deaths) || calm.Steps > 2*logN || stormy.Steps > 5*logN {
			t.Errorf("%d ranks: too many steps, or a death that never came", n)
		}
	}
}

func TestThousandsOfRanksWithRandomDeaths(t *testing.T) {
	const n = 4096
	random := rand.New(rand.NewPCG(*firstSeed, 2))
	s := Scenario{Ranks: n, Agreements: 2, Seed: *firstSeed, Deaths: []Death{{Rank: 0, After: 4}}}
	for _, victim := range random.Perm(n - 1)[:15] {
		s.Deaths = append(s.Deaths, Death{Rank: victim + 1, After: random.IntN(3)})
	}
	if dead := play(t, s).Dead; len(dead) != len(s.Deaths) {
		t.Errorf("only %v died", dead)
	}
}
