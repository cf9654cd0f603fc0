package coll

import (
	"math"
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
	sum := func(site Site) float64 {
		sums := make([]float64, len(site.Hosts))
		play(t, site, func(rank int) Call {
			own := math.Pow(-3.7, float64(rank%5)) / float64(rank+3)
			return Call{Kind: Allreduce, Send: datatype.Value(&own), Recv: datatype.Value(&sums[rank]), Op: datatype.Operator{Builtin: datatype.Sum}}
		})
		return sums[0]
	}
	for ranks := 3; ranks <= localRanks; ranks++ {
		if roomy, crowded := sum(Site{Hosts: make([]int, ranks)}), sum(Site{Hosts: make([]int, ranks), Oversubscribed: true}); roomy != crowded {
			t.Errorf("%d ranks give %v and %v", ranks, roomy, crowded)
		}
	}
}
