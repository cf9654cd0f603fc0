package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/coll"
)

// Hosts gives, for each rank, the lowest rank that shares its kernel and its network namespace.
func (c *Comm) Hosts() []int {
	if c.hosts == nil {
		c.hosts = make([]int, c.Size())
		first := map[uint64]int{}
		for rank, member := range c.Members() {
			host := c.node.members[member].Host
			if _, seen := first[host]; !seen {
				first[host] = rank
			}
			c.hosts[rank] = first[host]
		}
	}
	return c.hosts
}

// Site implements coll.Communicator.
func (c *Comm) Site() coll.Site {
	first := c.node.members[c.Member(0)].Place
	crowded := first.Cores > 0 && c.Size() > first.Cores
	for _, member := range c.Members() {
		crowded = crowded && c.node.members[member].Place == first
	}
	return coll.Site{Hosts: c.Hosts(), Crowded: crowded}
}

// SplitByHost makes a communicator of the ranks on this host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	return c.split(ctx, "SplitByHost", c.Hosts()[c.Rank()], 0)
}
