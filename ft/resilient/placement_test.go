package resilient

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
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
