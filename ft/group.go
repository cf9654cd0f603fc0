package ft

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

// A Group is an ordered set of a job's processes, which it numbers from 0. It is a value that never changes, and
// needs no freeing. The zero Group is empty.
type Group struct{ members []int }

// Group returns the communicator's processes, failed ones included.
func (c *Comm) Group() Group {
	if !c.valid() {
		return Group{}
	}
	return Group{c.c.Members()}
}

// Size returns the number of processes.
func (g Group) Size() int { return len(g.members) }

// Pick returns the group of the given ranks, in the given order. A rank that is out of range or repeated is [ErrInvalid].
func (g Group) Pick(ranks ...int) (Group, error) {
	members, taken := make([]int, len(ranks)), make([]bool, g.Size())
	for i, rank := range ranks {
		if rank < 0 || rank >= g.Size() || taken[rank] {
			return Group{}, newError("Pick", noRank, fault.Invalid("rank %d is repeated, or not in a group of %d", rank, g.Size()))
		}
		members[i], taken[rank] = g.members[rank], true
	}
	return Group{members}, nil
}

// RanksIn returns the rank that each process has in another group, or -1 where it has none.
func (g Group) RanksIn(other Group) []int {
	places := make(map[int]int, other.Size())
	for rank, member := range other.members {
		places[member] = rank + 1
	}
	ranks := make([]int, g.Size())
	for i, member := range g.members {
		ranks[i] = places[member] - 1
	}
	return ranks
}

// Union returns this group's processes, and then the rest of the other's.
func (g Group) Union(other Group) Group {
	return Group{slices.Concat(g.members, other.Difference(g).members)}
}

// Intersection returns the processes that are also in the other group, in this one's order.
func (g Group) Intersection(other Group) Group { return g.Difference(g.Difference(other)) }

// Difference returns the processes that are not in the other group, in this one's order.
func (g Group) Difference(other Group) Group {
	var members []int
	for i, rank := range g.RanksIn(other) {
		if rank < 0 {
			members = append(members, g.members[i])
		}
	}
	return Group{members}
}

// Create returns a communicator of some of this one's processes, ranked as in g. Only they call it, all with the same
// group and tag. Calls for one group that may be under way at once need different tags.
//
// It fails as Dup does, except that the failure of a rank outside g does not disturb it.
func (c *Comm) Create(ctx context.Context, g Group, tag int) (*Comm, error) {
	if err := c.enterCollective(ctx, "Create"); err != nil {
		return nil, err
	}
	made, err := c.c.CreateGroup(ctx, g.members, tag)
	return newComm(made), c.leave("Create", err)
}

// Self returns a new communicator of this process alone. It waits for nobody.
func (j *Job) Self() *Comm {
	if !j.valid() {
		return nil
	}
	j.node.Engine.Lock()
	defer j.node.Engine.Unlock()
	return newComm(j.node.World.Table().OpenSelf())
}
