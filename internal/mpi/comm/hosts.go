package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/msg/mesh"
)

// Hosts gives, for each rank, the lowest rank that shares its kernel and its network namespace.
func (c *Comm) Hosts() []int {
	if c.hosts == nil {
		c.hosts = c.groupBy(func(p mesh.Place) mesh.Place { return mesh.Place{Host: p.Host} })
	}
	return c.hosts
}

// Domains gives the ranks that fail together, on three levels: the domain that the user has named, the machine
// within it, and the host within that. Each level has the form of Hosts.
func (c *Comm) Domains() [][]int {
	return [][]int{
		c.groupBy(func(p mesh.Place) mesh.Place { return mesh.Place{Domain: p.Domain} }),
		c.groupBy(func(p mesh.Place) mesh.Place { return mesh.Place{Domain: p.Domain, Machine: p.Machine} }),
		c.groupBy(func(p mesh.Place) mesh.Place { return mesh.Place{Domain: p.Domain, Machine: p.Machine, Host: p.Host} }),
	}
}

// groupBy gives, for each rank, the lowest rank whose place has the same key.
func (c *Comm) groupBy(key func(mesh.Place) mesh.Place) []int {
	groups, first := make([]int, c.Size()), map[mesh.Place]int{}
	for rank, member := range c.Members() {
		k := key(c.table.host.Place(member))
		if _, seen := first[k]; !seen {
			first[k] = rank
		}
		groups[rank] = first[k]
	}
	return groups
}

// Site implements coll.Communicator.
func (c *Comm) Site() coll.Site {
	first := c.table.host.Place(c.Member(0))
	site := coll.Site{Hosts: c.Hosts(), Oversubscribed: first.Cores > 0 && c.Size() > first.Cores, SharesMemory: true}
	for _, member := range c.Members() {
		place := c.table.host.Place(member)
		site.Oversubscribed = site.Oversubscribed && place.Machine == first.Machine && place.Pool == first.Pool
		site.SharesMemory = site.SharesMemory && place.SharesMemory
	}
	return site
}

// SplitByHost makes a communicator of the ranks on this host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	return c.split(ctx, "SplitByHost", c.Hosts()[c.Rank()], 0, c.boundary)
}
