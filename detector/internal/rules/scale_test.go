package rules

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

var crowd = flag.Int("members", 256, "of the larger job in the tests of scale")

// playSparse injects a fault in a job whose members talk round a ring, and runs until those that it must cost are lost.
func playSparse(t *testing.T, size int, inject func(m *model) (lost []int)) (m *model, took time.Duration) {
	t.Helper()
	const begin, limit = time.Second / 2, 20 * time.Second
	m = newModel(size, rand.New(rand.NewPCG(*firstSeed, 0)))
	m.sparse = true
	m.agenda.RunUntil(int64(begin))
	want := slices.Sorted(slices.Values(inject(m)))
	for ; took < limit && len(m.failed) < len(want); took += modelTick {
		m.agenda.RunUntil(int64(begin + took + modelTick))
	}
	m.agenda.RunUntil(int64(begin + took + time.Second))
	if lost := slices.Sorted(maps.Keys(m.failed)); !slices.Equal(lost, want) {
		t.Fatalf("%d members lost %v, want %v; replay with -seed %d", size, lost, want, *firstSeed)
	}
	return m, took
}

func TestOneDeathOrBrokenLinkCostsTheSameInAnyJob(t *testing.T) {
	t.Parallel()
	for name, inject := range map[string]func(m *model) []int{
		"a death": func(m *model) []int {
			m.members[7].killed = true
			return []int{7}
		},
		"a death with no lifelines": func(m *model) []int {
			m.members[7].killed, m.translated = true, true
			for _, p := range m.members {
				clear(p.lifelines)
			}
			return []int{7}
		},
		"a silent death": func(m *model) []int {
			m.members[7].killed, m.apart = true, func(a, _ int) bool { return a == 7 }
			return []int{7}
		},
		"a cut pair": func(m *model) []int {
			m.apart = pair(6, 7)
			return []int{7}
		},
		"a cut pair, and members that never testify": func(m *model) []int {
			m.apart = pair(6, 7)
			for _, member := range m.members[6].summon(roster.Dispute{Accuser: 6, Accused: 7}, false).Witnesses[:lateWitnesses] {
				m.members[member].mute = true
			}
			return []int{7}
		},
	} {
		for _, size := range []int{32, *crowd} {
			m, took := playSparse(t, size, inject)
			var calls, keys, tests int
			for _, p := range m.members {
				calls, keys, tests = calls+p.calls, keys+p.keysRead, max(tests, len(p.testedAt))
			}
			t.Logf("%s of %d members: %v, %d calls and %d keys read by all together, %d tests of one", name, size, took, calls, keys, tests)
			// One dispute: its opening, its testimony, six reads of two keys for each member asked, and its verdict.
			if asked := sampleSize + 2; calls > asked+8 || keys > 6*2*asked || tests > asked+2 || m.disputes() > 1 {
				t.Errorf("%s of %d members cost too much, in %d disputes", name, size, m.disputes())
			}
		}
	}
}

func TestManyDeathsNeedNoDispute(t *testing.T) {
	t.Parallel()
	for name, nth := range map[string]func(i int) int{"in a row": func(i int) int { return i }, "far apart": func(i int) int { return 32 * i }} {
		m, took := playSparse(t, *crowd, func(m *model) (dead []int) {
			for i := range *crowd / 32 {
				m.members[nth(i)].killed, dead = true, append(dead, nth(i))
			}
			return dead
		})
		t.Logf("%d deaths %s: %v", len(m.failed), name, took)
		if took > 3*modelTick || m.disputes() > 0 {
			t.Errorf("deaths %s took %v and %d disputes", name, took, m.disputes())
		}
	}
}

func TestASplitAsksEverybodyAFewAtATime(t *testing.T) {
	t.Parallel()
	for _, smaller := range []int{1, 3, *crowd/2 - 1} {
		m, took := playSparse(t, *crowd, func(m *model) (lost []int) {
			m.apart = func(a, b int) bool { return a < smaller && b >= smaller }
			for member := range smaller {
				lost = append(lost, member)
			}
			return lost
		})
		var keys, burst int
		const window = 10 * time.Millisecond
		for _, p := range m.members {
			keys = max(keys, p.keysRead)
			for i, at := range p.testedAt {
				end, _ := slices.BinarySearchFunc(p.testedAt, at.Add(window), time.Time.Compare)
				burst = max(burst, end-i)
			}
		}
		t.Logf("%d of %d members: %v, %d disputes, %d keys read by one, %d tests of one in %v", smaller, *crowd, took, m.disputes(), keys, burst, window)
		if m.disputes() > 2 || keys > 6*2**crowd || burst > 2*int(window/witnessGap) {
			t.Errorf("a split of %d from the rest cost too much", smaller)
		}
	}
}

// The member's links are too few for a sample to show that the fault is its own. Each dispute alone looks like
// a cut pair, which it would win.
func TestAMemberThatIsCutFromSeveralLosesToThem(t *testing.T) {
	t.Parallel()
	playSparse(t, *crowd, func(m *model) []int {
		m.apart = func(a, b int) bool { return a == 0 && (b == 1 || b == 2 || b == *crowd-1) }
		m.members[0].Suspected(m.now(), *crowd-1, false)
		return []int{0}
	})
}

func TestEveryMemberHasItsWatchersAndALossMovesOnlyThem(t *testing.T) {
	const size, lost = 100, 42
	watchers, moved := make([]int, size), 0
	for self := range size {
		m := New(self, size, modelTTL, time.Time{})
		before := m.Watched()
		if m.Convicted(lost); self == lost {
			continue
		}
		if !slices.Equal(before, m.Watched()) {
			moved++
		}
		for _, member := range m.Watched() {
			watchers[member]++
		}
	}
	want := slices.Repeat([]int{fault.Lifelines}, size)
	if want[lost] = 0; !slices.Equal(watchers, want) || moved != fault.Lifelines {
		t.Errorf("%d members moved, and the numbers of watchers are %v", moved, watchers)
	}
}

func (m *model) disputes() (n int) {
	for _, e := range m.log {
		if e.Kind == roster.Disputed {
			n++
		}
	}
	return n
}
