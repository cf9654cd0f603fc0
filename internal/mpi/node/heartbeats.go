package node

import (
	"net/netip"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node/internal/heartbeat"
	"github.com/muster-ft/muster/transport/tcp"
)

// heartbeatState is empty in a member without a failure timeout.
type heartbeatState struct {
	heartbeats *heartbeat.Service
	roster     *roster.Roster
}

// openHeartbeats puts their address on the card. They use the interfaces that TCP would, whatever the transports.
// The caller holds no lock.
func (n *Node) openHeartbeats(cfg *comm.Config) error {
	if cfg.FailureTimeout == 0 {
		return nil
	}
	rails, err := tcp.Rails(cfg.Interfaces)
	if err != nil {
		return err
	}
	var addresses []netip.Prefix
	for _, rail := range rails {
		addresses = append(addresses, rail.Addresses...)
	}
	if n.heartbeats, err = heartbeat.Open(cfg.FailureTimeout, addresses, n.log); err != nil {
		return err
	}
	n.mesh.Heartbeats = n.heartbeats.Card()
	n.heartbeats.Joined(0, n.size)
	return nil
}

func (n observer) Borrow(r *roster.Roster) { n.roster = r }

// startHeartbeats follows the detector's first news. The caller holds no lock.
func (n *Node) startHeartbeats() {
	if n.heartbeats != nil && n.roster != nil {
		n.heartbeats.Start(n.member, n.detector.Run(), n.roster, n.mesh, n.places)
	}
}
