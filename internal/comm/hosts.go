package comm

import "context"

// Hosts gives, for each rank, the lowest rank that shares its kernel and its network namespace.
func (c *Comm) Hosts() []int {
	if c.hosts == nil {
		c.hosts = make([]int, c.Size())
		first := map[uint64]int{}
		for rank, member := range c.Members() {
			host := c.node.members[member].host
			if _, seen := first[host]; !seen {
				first[host] = rank
			}
			c.hosts[rank] = first[host]
		}
	}
	return c.hosts
}

// SplitByHost makes a communicator of the ranks on this host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	return c.split(ctx, "SplitByHost", c.Hosts()[c.Rank()], 0)
}
