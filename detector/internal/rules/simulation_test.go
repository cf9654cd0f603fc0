package rules

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

var (
	seeds     = flag.Int("seeds", 300, "simulated runs")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

// A modelFault happens now, and returns the members that must be lost. some are in random order.
type modelFault struct {
	name   string
	within time.Duration // if etcd is well
	inject func(m *model, some []int) (lost []int)
}

func weakerSide(m *model, part []int) []int {
	var rest []int
	for member := range m.members {
		if !slices.Contains(part, member) {
			rest = append(rest, member)
		}
	}
	if len(part) < len(rest) || len(part) == len(rest) && slices.Contains(rest, 0) {
		return part
	}
	return rest
}

var modelFaults = []modelFault{
	{"kill", 120 * time.Millisecond, func(m *model, some []int) []int {
		m.members[some[0]].killed = true
		return some[:1]
	}},
	{"kill as many as have a watcher left", 120 * time.Millisecond, func(m *model, some []int) []int {
		dead := some[:1+m.random.IntN(min(fault.Lifelines, len(some)-1))]
		for _, member := range dead {
			m.members[member].killed = true
		}
		return dead
	}},
	{"kill all but one", 10 * time.Second, func(m *model, some []int) []int {
		for _, member := range some[1:] {
			m.members[member].killed = true
		}
		return some[1:]
	}},
	{"kill, with no lifelines", time.Second, func(m *model, some []int) []int {
		m.members[some[0]].killed, m.translated = true, true
		for _, p := range m.members {
			clear(p.lifelines)
		}
		return some[:1]
	}},
	{"a false last word", 0, func(m *model, some []int) []int {
		m.members[some[0]].HeardLastWord(m.now(), some[1], time.Millisecond)
		return nil
	}},
	{"resets, and then a blip", 0, func(m *model, some []int) []int {
		m.apart, m.resets = side(some[:1+m.random.IntN(len(some)-1)]...), true
		m.after(m.upTo(250*time.Millisecond), func() { m.apart = side() })
		return nil
	}},
	{"cut a pair, with a witness that never testifies", 5 * time.Second, func(m *model, some []int) []int {
		if m.apart = pair(some[0], some[1]); len(some) > 4 {
			m.members[some[2]].mute = true
		}
		return []int{max(some[0], some[1])}
	}},
	{"kill, with the kernel's proof at one member", 100 * time.Millisecond, func(m *model, some []int) []int {
		m.members[some[0]].killed = true
		m.members[some[1]].Reported(exited(some[0]), m.now())
		return some[:1]
	}},
	{"a proxy swallows a pair's traffic", LeaseGrace + 5*time.Second, func(m *model, some []int) []int {
		m.proxied = pair(some[0], some[1])
		return []int{max(some[0], some[1])}
	}},
	{"freeze", 5 * time.Second, func(m *model, some []int) []int {
		m.members[some[0]].frozen = true
		return some[:1]
	}},
	{"isolate", 5 * time.Second, func(m *model, some []int) []int {
		m.apart = side(some[0])
		return weakerSide(m, some[:1])
	}},
	{"cut from everything", 5 * time.Second, func(m *model, some []int) []int {
		m.apart, m.members[some[0]].cutOff = side(some[0]), true
		return some[:1]
	}},
	{"cut a pair", 5 * time.Second, func(m *model, some []int) []int {
		m.apart = pair(some[0], some[1])
		return []int{max(some[0], some[1])}
	}},
	{"split", 5 * time.Second, func(m *model, some []int) []int {
		part := some[:1+m.random.IntN(len(some)-1)]
		m.apart = side(part...)
		return weakerSide(m, part)
	}},
	{"split with etcd on one side", 10 * time.Second, func(m *model, some []int) []int {
		part := some[:1+m.random.IntN(len(some)-1)]
		m.apart = side(part...)
		for _, member := range part {
			m.members[member].cutOff = true
		}
		return part
	}},
	{"a short cut", 0, func(m *model, some []int) []int {
		m.apart = side(some[:1+m.random.IntN(len(some)-1)]...)
		m.after(m.upTo(2200*time.Millisecond), func() { m.apart = side() })
		return nil
	}},
	{"lose etcd alone", 0, func(m *model, some []int) []int {
		m.members[some[0]].cutOff = true
		m.after(m.upTo(25*time.Second), func() { m.members[some[0]].cutOff = false })
		return nil
	}},
}

// TestSimulatedFaultsLoseExactlyWhomTheyMust plays each fault, half of the time with etcd away as well.
func TestSimulatedFaultsLoseExactlyWhomTheyMust(t *testing.T) {
	t.Parallel()
	slowest := map[string]time.Duration{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*seeds); seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 2 + random.IntN(2<<random.IntN(3))
		if random.IntN(8) == 0 {
			size += sampleSize + random.IntN(8) // so that disputes are sampled
		}
		m := newModel(size, random)
		fault, troubled := modelFaults[random.IntN(len(modelFaults))], random.IntN(2) == 0
		begin, end := 2*time.Second+m.upTo(time.Second), max(30*time.Second, fault.within+10*time.Second)
		if troubled {
			length := m.upTo(time.Duration(1<<random.IntN(6)) * time.Second)
			m.after(m.upTo(2*begin), func() { m.outage(length, random.IntN(2) == 0) })
			end += length
		}
		m.agenda.RunUntil(int64(begin))
		want := slices.Sorted(slices.Values(fault.inject(m, random.Perm(len(m.members)))))
		var took time.Duration
		for ; took < end && len(m.failed) < len(want); took += modelTick {
			m.agenda.RunUntil(int64(begin + took + modelTick))
		}
		m.agenda.RunUntil(int64(begin + end))

		lost := slices.Sorted(maps.Keys(m.failed))
		gaveUp := slices.ContainsFunc(m.members, func(p *modelMember) bool { return p.ended && !slices.Contains(want, p.self) })
		if !slices.Equal(lost, want) || gaveUp || !troubled && took > fault.within {
			t.Fatalf("%s of %d members, etcd troubled %v: lost %v after %v, want %v; replay with -seed %d -seeds 1",
				fault.name, len(m.members), troubled, lost, took, want, seed)
		}
		if !troubled {
			slowest[fault.name] = max(slowest[fault.name], took)
		}
	}
	t.Log("slowest verdicts:", slowest)
}
