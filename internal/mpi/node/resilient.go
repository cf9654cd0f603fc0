package node

import (
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/mpi/comm"
)

// This file has what package resilient needs of a node.

// runHistory is about this member's calls of resilient.Run.
type runHistory struct {
	ranResilient bool
	namedRuns    int
	runGroup     string
}

// Fresh reports, the first time that it is asked, whether this member is a replacement, and so knows
// nothing of what the job has done.
func (n *Node) Fresh() bool {
	fresh := n.Replacement() && n.Parent == nil && !n.ranResilient
	n.ranResilient = true
	return fresh
}

// NameRun gives a Run on c a name that no other of the job has, and that the same Run has in a later job. It is empty
// for the first. If the ranks have split, a group without the first live one is named after its own first.
func NameRun(c *comm.Comm) string {
	n := Of(c)
	n.namedRuns++
	if n.namedRuns == 1 {
		members := n.World.Members()
		first := members[max(0, slices.IndexFunc(members, func(member int) bool { return !n.control.Failed(member) }))]
		if _, shared := c.RankOf(first); !shared || n.Parent != nil {
			n.runGroup = fmt.Sprint("rank-", StartedAs(c, 0))
		}
		return n.runGroup
	}
	return strings.TrimPrefix(fmt.Sprint(n.runGroup, "-run-", n.namedRuns), "-")
}

// SpareWaits reports that there is a spare to admit, which has not been found silent, and that etcd is not known to be away.
func (n *Node) SpareWaits() bool {
	return len(n.waiting) > 0 && len(n.responsive()) > 0 && !n.health().Away
}

// Log returns the member's logger. It needs no lock.
func (n *Node) Log() *zap.Logger { return n.log }
