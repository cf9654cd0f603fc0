package node

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/fuse"
)

// fitFuse gives the node a fuse only if its messages are to be counted. Otherwise its links stay bare.
func (n *Node) fitFuse(cfg *comm.Config) (err error) {
	killAfter := -1
	if cfg.KillAt != nil && cfg.KillAt.Rank == cfg.Identity.Rank {
		killAfter = cfg.KillAt.Message
	}
	if killAfter < 0 && cfg.Tallies == "" {
		return nil
	}
	if n.fuse, err = fuse.NewProcess(cfg.Identity.Rank, killAfter, cfg.Tallies); err != nil {
		return fault.Invalid("MUSTER_TALLIES: %v", err)
	}
	return nil
}
