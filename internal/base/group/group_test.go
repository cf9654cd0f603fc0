package group

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestRankOfInvertsMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const most = 24
		members := rapid.SliceOfDistinct(rapid.IntRange(0, most), rapid.ID).Draw(t, "members")
		slices.Sort(members[:rapid.IntRange(0, len(members)).Draw(t, "sorted")])
		g := New(members)
		for member := -1; member <= most+1; member++ {
			rank, ok := g.RankOf(member)
			if want := slices.Index(members, member); ok != (want >= 0) || ok && rank != want {
				t.Fatalf("member %d has rank %d (%v), want %d", member, rank, ok, want)
			}
		}
		if rank, ok := g.RankOf(math.MaxUint32 + 1); ok {
			t.Fatalf("a member whose low bits are zero has rank %d", rank)
		}
	})
}

func TestTheIndexGrowsWithReplacementsAndNotWithRanks(t *testing.T) {
	const size, replaced = 10_000, 128
	members := make([]int, size)
	for rank := range members {
		members[rank] = rank
	}
	if ranges := len(New(members).ranges); ranges != 1 {
		t.Errorf("a world has %d ranges", ranges)
	}
	for i := range replaced {
		members[7+i*(size/replaced)] = size + i
	}
	if ranges := len(New(members).ranges); ranges != 1+2*replaced {
		t.Errorf("after %d replacements there are %d ranges", replaced, ranges)
	}
}
