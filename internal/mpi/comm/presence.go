package comm

import (
	"github.com/muster-ft/muster/internal/mpi/service"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// presenceCheck finds the live ranks that lack a communicator, because its creation failed there. A rank that
// sends to one is told that it is absent, but a rank that only receives would wait for ever. So after a failure or
// a revoke that may have cut a creation short, a rank pings each rank that it is waiting for. A wildcard receive
// waits for all, so its ping goes round the ring.
type presenceCheck struct {
	pinged int // one more than the rank that got the ring's ping from here, or zero
	// parent is the context whose collective made this one, and children are those that its own have made.
	parent   uint64
	children map[*Comm]struct{}
}

// addChild takes a communicator that a collective on c has made. That may yet fail at other ranks, but
// only if c is revoked or loses a rank.
func (c *Comm) addChild(child *Comm) *Comm {
	if c.children == nil {
		c.children = map[*Comm]struct{}{}
	}
	child.parent, c.children[child] = c.ID(), struct{}{}
	if c.Revoked() || len(c.Failures()) > 0 {
		c.checkChildren()
	}
	return child
}

func (c *Comm) checkChildren() {
	for child := range c.children {
		child.checkPresence()
	}
	c.children = nil
}

// checkPresence has the engine ping every rank that an operation waits for, now or later. It also follows a
// failure, since the dead rank may have been about to report an absence.
func (c *Comm) checkPresence() {
	if c.ID() != worldID && !isClosing(c.ID()) {
		c.table.control.Doubt(c.ID(), c.ping)
	}
	if c.pinged != 0 {
		c.pingNext()
	}
}

func (c *Comm) ping(rank int) {
	switch {
	case rank == p2p.AnySource:
		c.pingNext()
	case rank != c.Rank() && !c.Revoked():
		c.table.control.SendControlLazy(c.Member(rank), service.Ping, c.header())
	}
}

// pingNext pings the next live rank round the ring, and has it do the same.
func (c *Comm) pingNext() {
	next := (c.Rank() + 1) % c.Size()
	for next != c.Rank() && c.Failed(next) {
		next = (next + 1) % c.Size()
	}
	if c.pinged != next+1 && next != c.Rank() && !c.Revoked() {
		c.pinged = next + 1
		c.table.control.SendControlLazy(c.Member(next), service.Ping, append(c.header(), 1))
	}
}

// leaveParent unlinks a communicator that is retiring from the one that made it.
func (c *Comm) leaveParent() {
	if c.revokedSomewhere {
		c.checkChildren()
	}
	if parent := c.table.comms[c.parent]; parent != nil {
		delete(parent.children, c)
	}
}
