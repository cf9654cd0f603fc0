package coll

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
)

func TestBarrierHearsFromEveryRank(t *testing.T) {
	for ranks := 1; ranks <= 33; ranks++ {
		for _, p := range play(t, Site{Hosts: make([]int, ranks), Oversubscribed: ranks%2 == 1}, func(int) Call { return Call{Kind: Barrier} }) {
			if p.informed != 1<<ranks-1 {
				t.Errorf("of %d ranks, rank %d heard from %b", ranks, p.rank, p.informed)
			}
		}
	}
}

// traffic returns the bytes that each rank sends, and those that go between hosts.
func traffic(t *testing.T, kind Kind, hosts []int, size int) (sent []int, crossing int) {
	sent = make([]int, len(hosts))
	for _, p := range play(t, Site{Hosts: hosts}, func(int) Call {
		return Call{Kind: kind, Send: datatype.Bytes(make([]byte, size)), Recv: datatype.Bytes(make([]byte, size)), Op: datatype.Operator{Builtin: datatype.Sum}}
	}) {
		for _, s := range p.steps {
			if s.action == send {
				sent[p.rank] += s.at.size()
			}
			if s.action == send && hosts[s.peer] != hosts[p.rank] {
				crossing += s.at.size()
			}
		}
	}
	return sent, crossing
}

func TestLargeDataIsSentAboutTwiceWhateverTheNumberOfRanks(t *testing.T) {
	const size = 1 << 20
	for _, kind := range []Kind{Bcast, Reduce, Allreduce} {
		if sent, _ := traffic(t, kind, make([]int, 16), size); slices.Max(sent) > 2*size {
			t.Errorf("kind %d: the ranks send %v", kind, sent)
		}
	}
}

func TestDataCrossesBetweenTwoHostsOnce(t *testing.T) {
	const size = 64
	for kind, want := range map[Kind]int{Bcast: size, Reduce: size, Allreduce: 2 * size} {
		if _, crossing := traffic(t, kind, []int{0, 1, 0, 1, 0, 1, 0, 1}, size); crossing != want {
			t.Errorf("kind %d: %d bytes cross, want %d", kind, crossing, want)
		}
	}
}

func TestSmallAllreducePostsAllItsReceivesFirst(t *testing.T) {
	p := plan{shape: shape{kind: Allreduce, size: 8, element: 8}}
	steps := p.write(view{rank: 3, ranks: 8}, Site{Hosts: make([]int, 8)}).steps
	if slices.ContainsFunc(steps[3:], func(s step) bool { return s.action == receive }) {
		t.Errorf("the schedule is %+v", steps)
	}
}

func TestCrowdedCoresDoNotChangeASum(t *testing.T) {
	sum := func(hosts []int, oversubscribed bool, count int) []float64 {
		sums := make([][]float64, len(hosts))
		play(t, Site{Hosts: hosts, Oversubscribed: oversubscribed}, func(rank int) Call {
			own := slices.Repeat([]float64{math.Pow(-3.7, float64(rank%5)) / float64(rank+3)}, count)
			sums[rank] = make([]float64, count)
			return Call{Kind: Allreduce, Send: datatype.Slice(own), Recv: datatype.Slice(sums[rank]), Op: datatype.Operator{Builtin: datatype.Sum}}
		})
		return sums[0]
	}
	for ranks := 3; ranks <= localRanks; ranks++ {
		for _, perHost := range []int{1, 2, ranks} {
			hosts := make([]int, ranks)
			for rank := range hosts {
				hosts[rank] = rank / perHost
			}
			for _, count := range []int{1, 8 << 10} {
				if !slices.Equal(sum(hosts, false, count), sum(hosts, true, count)) {
					t.Errorf("the sums of %d elements on hosts %v differ", count, hosts)
				}
			}
		}
	}
}

func TestASchedulesCostDoesNotGrowWithTheRanks(t *testing.T) {
	const ranks, perHost, rank, mostBytes = 1 << 16, 8, 800, 64 << 10
	site := Site{Hosts: make([]int, ranks)}
	for other := range site.Hosts {
		site.Hosts[other] = other / perHost * perHost
	}
	site = site.SeenBy(rank)
	for _, kind := range []Kind{Barrier, Bcast, Reduce, Allreduce} {
		var before, after runtime.MemStats
		p := plan{shape: shape{kind: kind, root: 3, size: 8, element: 8}}
		runtime.ReadMemStats(&before)
		p.write(view{rank: rank, ranks: ranks}, site)
		runtime.ReadMemStats(&after)
		if bytes := after.TotalAlloc - before.TotalAlloc; bytes > mostBytes {
			t.Errorf("kind %d: writing it takes %d bytes", kind, bytes)
		}
	}
}
