package resilient

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

func distinct(list []int) int { return len(slices.Compact(slices.Sorted(slices.Values(list)))) }

func TestCopiesAreSpreadAndBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.IntRange(0, 5), 1, 40).Draw(t, "hosts")
		copies := min(rapid.IntRange(1, 4).Draw(t, "copies"), len(hosts))
		load, sizes := make([]int, len(hosts)), make([]int, 6)
		for part, holders := range place([][]int{hosts}, copies) {
			var on []int
			for _, holder := range holders {
				on = append(on, hosts[holder])
				load[holder]++
			}
			if sizes[hosts[part]]++; holders[0] != part || distinct(holders) != copies || distinct(on) != min(copies, distinct(hosts)) {
				t.Fatalf("part %d is held by %v, on hosts %v", part, holders, on)
			}
		}
		if (distinct(hosts) == 1 || slices.Max(sizes)*copies <= len(hosts)) && slices.Max(load) != copies {
			t.Fatalf("the ranks hold %v parts", load)
		}
	})
}

func TestCopiesAreSpreadOnEveryLevel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// A host's digits are its rack, its machine in the rack, and itself.
		hosts := rapid.SliceOfN(rapid.IntRange(0, 26), 1, 30).Draw(t, "hosts")
		copies := min(rapid.IntRange(1, 4).Draw(t, "copies"), len(hosts))
		levels := [][]int{nil, nil, hosts}
		for _, host := range hosts {
			levels[0], levels[1] = append(levels[0], host/9), append(levels[1], host/3)
		}
		for part, holders := range place(levels, copies) {
			for level, domains := range levels {
				var in []int
				for _, holder := range holders {
					in = append(in, domains[holder])
				}
				if holders[0] != part || distinct(holders) != copies || distinct(in) != min(copies, distinct(domains)) {
					t.Fatalf("part %d is held by %v, which on level %d are in %v", part, holders, level, in)
				}
			}
		}
	})
}
func TestAStripeHasEachRankInAnotherDomain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.IntRange(0, rapid.IntRange(0, 15).Draw(t, "last")), 1, 60).Draw(t, "hosts")
		parity := rapid.IntRange(1, 3).Draw(t, "parity")
		p := newPlacement([][]int{make([]int, len(hosts)), hosts}, 2, parity)
		if p.parity == 0 && len(p.groups[0]) != min(parity+1, len(hosts)) {
			t.Fatalf("the copies are %v", p.groups)
		}
		for position := 0; p.parity > 0 && position < len(p.groups[0]); position++ {
			var ranks []int
			for stripe, group := range p.groups {
				var on []int
				for _, rank := range group {
					on = append(on, hosts[rank])
				}
				if ranks = append(ranks, group[position]); group[0] != stripe || distinct(on) != len(group) && distinct(hosts) > 1 {
					t.Fatalf("stripe %d is %v, on hosts %v", stripe, group, on)
				}
			}
			if distinct(ranks) != len(hosts) {
				t.Fatalf("position %d has the ranks %v", position, ranks)
			}
		}
	})
}

func TestParityOfTwoOverEightDomainsAddsAThird(t *testing.T) {
	const size = 6000
	for _, hosts := range [][]int{{0, 1, 2, 3, 4, 5, 6, 7}, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7}} {
		for rank := range hosts {
			s, held := &scheme{parts: make([][]layout.Chunk, len(hosts)), sizes: slices.Repeat([]int{size}, len(hosts))}, 0
			s.placement = newPlacement([][]int{hosts}, 2, 2)
			s.seenBy(rank)
			for _, number := range s.held {
				held += s.sizeOf(number)
			}
			if held != size*4/3 {
				t.Errorf("of %d ranks, %d holds %d bytes", len(hosts), rank, held)
			}
		}
	}
}
