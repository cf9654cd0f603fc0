// Package group is the members of a communicator, by rank.
package group

import (
	"cmp"
	"slices"
)

// Group never changes, so all the communicators of the same members can share one.
type Group struct {
	members []int
	// ranges are in the order of their members. A world is one, and a replacement adds two.
	ranges []memberRange
}

// memberRange is consecutive members that hold consecutive ranks.
type memberRange struct{ member, rank, count int32 }

// New returns the group of these distinct members. It keeps the slice, which nobody may then change.
func New(members []int) *Group {
	g := &Group{members: members}
	for rank, member := range members {
		if rank == 0 || member != members[rank-1]+1 {
			g.ranges = append(g.ranges, memberRange{member: int32(member), rank: int32(rank)})
		}
		g.ranges[len(g.ranges)-1].count++
	}
	slices.SortFunc(g.ranges, func(a, b memberRange) int { return cmp.Compare(a.member, b.member) })
	return g
}

// Members returns them by rank. The caller must not change them.
func (g *Group) Members() []int { return g.members }

// RankOf returns a member's rank, if it has one.
func (g *Group) RankOf(member int) (int, bool) {
	if uint(member) < uint(len(g.members)) && g.members[member] == member {
		return member, true
	}
	i, found := slices.BinarySearchFunc(g.ranges, member, func(r memberRange, member int) int {
		switch {
		case member < int(r.member):
			return 1
		case member >= int(r.member+r.count):
			return -1
		}
		return 0
	})
	if !found {
		return 0, false
	}
	return int(g.ranges[i].rank) + member - int(g.ranges[i].member), true
}
