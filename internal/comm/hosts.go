package comm

import "context"

// Hosts returns a number for each rank, equal for those that share a kernel and a network namespace.
func (c *Comm) Hosts() []int {
	if c.hosts == nil {
		c.hosts = make([]int, c.Size())
		for rank, member := range c.Members() {
			c.hosts[rank] = c.node.hosts[member]
		}
	}
	return c.hosts
}

// SplitByHost makes a communicator of the ranks on this host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	return c.split(ctx, "SplitByHost", c.Hosts()[c.Rank()], 0)
}
