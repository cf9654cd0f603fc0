package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/mpi/comm"
)

// Connect returns an intercommunicator of this communicator's ranks and those of another, which has none in common
// with it and calls Connect too. Each group names a leader among its ranks. Only that one needs the last three
// arguments: a communicator that has both leaders, the other's rank in it, and a tag that both pass.
//
// An intercommunicator numbers the ranks of one group and then those of the other: see [Comm.Remote]. It differs from
// any other Comm in this:
//   - Only a failure in the remote group disturbs a wildcard receive.
//   - Agree returns the AND of the remote group's flags.
//   - Dup, Split, SplitByHost and Shrink give intercommunicators, or nil where a group would be empty.
//
// It fails as Dup does, also for a failure in the other group, or a revoke of that group's communicator or of peer.
func (c *Comm) Connect(ctx context.Context, leader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	if err := c.enterCollective(ctx, "Connect"); err != nil {
		return nil, err
	}
	var via *comm.Comm
	if peer.valid() {
		via = peer.c
	}
	made, err := c.c.Connect(ctx, leader, via, remoteLeader, tag)
	return newComm(made), c.leave("Connect", err)
}

// Remote returns the first rank of an intercommunicator's other group, and how many it has. For any other Comm both
// are 0.
func (c *Comm) Remote() (first, size int) {
	if !c.valid() {
		return 0, 0
	}
	boundary := c.c.Boundary()
	if c.rank < boundary {
		return boundary, c.Size() - boundary
	}
	return 0, boundary
}

// Merge returns an ordinary communicator of both groups of an intercommunicator. A group whose ranks pass high comes
// after one whose ranks do not. It fails as Dup does.
func (c *Comm) Merge(ctx context.Context, high bool) (*Comm, error) {
	if err := c.enterCollective(ctx, "Merge"); err != nil {
		return nil, err
	}
	merged, err := c.c.Merge(ctx, high)
	return newComm(merged), c.leave("Merge", err)
}
