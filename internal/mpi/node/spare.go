package node

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// spareState is a spare's way into the job. A claim in etcd that names the spare is only an offer: its writer may
// have died with a decision that no survivor shares, or the ranks may have stopped waiting. So all who open the
// claim's communicator enter one hidden agreement on it, the confirmation, which only the spares wait for. If that
// finds no rank absent, every live rank has the communicator, and the spare is in. Otherwise it returns to the
// pool.
type spareState struct {
	offer              *comm.Comm
	decided, confirmed bool
	declined           map[uint64]bool // contexts
}

var errNoRankLeft = fmt.Errorf("%w: every rank has failed or left, and the job is unfinished", fault.ErrProcFailed)

func (n commHost) MayBeOffered(id uint64) bool { return n.World == nil && !n.declined[id] }

func (n *Node) takeOffer(claim *roster.Claim) {
	n.offer, n.decided = n.comms.OpenClaimed(claim.Context, claim.Members, claim.Parents), false
	n.offer.Confirm()
}

func (n commHost) Confirmed(c *comm.Comm, confirmed bool) {
	if c == n.offer {
		n.decided, n.confirmed = true, confirmed
		n.Engine.Fire(&n.changed)
	}
}

// awaitAdmission returns once the spare has a World, or never will.
func (n *Node) awaitAdmission(ctx context.Context) error {
	e := n.Engine
	for {
		err := e.Doze(ctx, func() bool { return n.offer != nil || e.Err() != nil || n.successor() == n.member }, &n.changed)
		if err == nil && n.offer != nil {
			err = e.Await(ctx, func() bool { return n.decided || e.Err() != nil }, &n.changed)
		}
		switch {
		case err != nil:
			return err
		case e.Err() != nil:
			return e.Err()
		case n.offer == nil:
			return errNoRankLeft
		case n.confirmed:
			n.accept()
			return nil
		case n.at(n.member).spawned:
			return dismissed{} // no other call may have it
		}
		n.decline()
	}
}

func (n *Node) accept() {
	n.World, n.spareState = n.offer, spareState{}
	if n.World.Boundary() > 0 {
		n.Parent, n.World = n.World, n.World.OpenChildren()
		if n.policy.Finalizing {
			n.World.OpenBrood()
		}
	}
	n.comms.Admitted()
}

func (n *Node) decline() {
	c := n.offer
	n.log.Info("returning to the pool, since not every rank has taken this spare", zap.Ints("members", c.Members()))
	if n.declined == nil {
		n.declined = map[uint64]bool{}
	}
	n.offer, n.declined[c.ID()] = nil, true
	c.Drop()
	claim := roster.Claim{Context: c.ReturnID(), Returned: []int{n.member}}
	returns := n.returns
	n.spareWorkers.Go(func() {
		n.Engine.Lock()
		defer n.Engine.Unlock()
		for n.returns == returns && n.Engine.Err() == nil {
			known := n.poolEvents
			n.dozeUntil(n.submit(claim, known), func() bool { return n.poolEvents != known || n.Engine.Err() != nil })
		}
	})
}
