package comm

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/internal/base/group"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/pml"
)

// sharedGroup is all that grows with the size of a communicator. Those made from it with the same members share it.
type sharedGroup struct {
	*group.Group
	site coll.Site // made on first use
}

// groupOpener is the part of an engine's Control that package wiring cannot name.
type groupOpener interface {
	OpenGroup(id uint64, g *group.Group) *pml.Context
}

func newGroup(members []int) *sharedGroup { return &sharedGroup{Group: group.New(members)} }

// groupOf returns the group of a communicator that is made from this one.
func (c *Comm) groupOf(members []int) *sharedGroup {
	if own := c.Members(); len(members) == len(own) && (&members[0] == &own[0] || slices.Equal(members, own)) {
		return c.group
	}
	return newGroup(members)
}

// Hosts gives, for each rank, the lowest rank that shares its kernel and its network namespace. The caller must not change it.
func (c *Comm) Hosts() []int { return c.Site().Hosts }

// Domains gives the ranks that fail together, on three levels: the domain that the user has named, the machine
// within it, and the host within that. Each level has the form of Hosts.
func (c *Comm) Domains() [][]int {
	return [][]int{
		groupBy(c, func(p mesh.Place) uint64 { return p.Domain }),
		groupBy(c, func(p mesh.Place) [2]uint64 { return [...]uint64{p.Domain, p.Machine} }),
		groupBy(c, func(p mesh.Place) [3]uint64 { return [...]uint64{p.Domain, p.Machine, p.Host} }),
	}
}

// groupBy gives, for each rank, the lowest rank whose place has the same key.
func groupBy[Key comparable](c *Comm, key func(mesh.Place) Key) []int {
	groups, first := make([]int, c.Size()), map[Key]int{}
	var previous Key
	for rank, member := range c.Members() {
		k := key(c.table.host.Place(member))
		if rank > 0 && k == previous {
			groups[rank] = groups[rank-1]
		} else if lowest, seen := first[k]; seen {
			groups[rank] = lowest
		} else {
			first[k], groups[rank] = rank, rank
		}
		previous = k
	}
	return groups
}

// Site implements coll.Communicator.
func (c *Comm) Site() coll.Site {
	if c.group.site.Hosts == nil {
		first := c.table.host.Place(c.Member(0))
		site := coll.Site{Oversubscribed: first.Cores > 0 && c.Size() > first.Cores, SharesMemory: true}
		hosts := groupBy(c, func(place mesh.Place) uint64 {
			site.Oversubscribed = site.Oversubscribed && place.Machine == first.Machine && place.Pool == first.Pool
			site.SharesMemory = site.SharesMemory && place.SharesMemory
			site.Mixed = site.Mixed || place.MPI != first.MPI
			return place.Host
		})
		site.Hosts = hosts
		c.group.site = site.SeenBy(c.Rank())
	}
	return c.group.site
}

// SplitByHost makes a communicator of the ranks on this host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	return c.split(ctx, "SplitByHost", c.Hosts()[c.Rank()], 0, c.boundary)
}
