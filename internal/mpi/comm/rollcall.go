package comm

import "github.com/muster-ft/muster/internal/msg/p2p"

// rollCall finds the live ranks that lack a communicator. Whoever sends to such a rank is told that it is
// absent, but whoever only waits for it would never hear. So once there is cause for doubt, a rank calls
// each that it waits for. A wildcard's call goes round the ring. Ranks that keep to themselves call nobody.
type rollCall struct {
	passedTo int // one more than the rank that got the ring's call from here, or zero
	// parent is the context whose collective made this one, and children are those that its own have made.
	parent   uint64
	children map[*Comm]struct{}
}

// adopt takes a communicator that a collective on c has made. That may yet fail at other ranks, but
// only if c is revoked or loses a rank.
func (c *Comm) adopt(child *Comm) *Comm {
	if c.children == nil {
		c.children = map[*Comm]struct{}{}
	}
	child.parent, c.children[child] = c.ID(), struct{}{}
	if c.Revoked() || len(c.Failures()) > 0 {
		c.doubtChildren()
	}
	return child
}

func (c *Comm) doubtChildren() {
	for child := range c.children {
		child.doubt()
	}
	c.children = nil
}

// doubt also follows a failure, since the dead rank may have been about to pass on an absence.
func (c *Comm) doubt() {
	if c.ID() != worldID && !isClosing(c.ID()) {
		c.node.control.Doubt(c.ID(), c.call)
	}
	if c.passedTo != 0 {
		c.passCall()
	}
}

func (c *Comm) call(rank int) {
	switch {
	case rank == p2p.AnySource:
		c.passCall()
	case rank != c.Rank() && !c.Revoked():
		c.node.control.SendControlLazy(c.Member(rank), serviceRollCall, c.header())
	}
}

// passCall calls the next live rank, and has it do the same.
func (c *Comm) passCall() {
	next := (c.Rank() + 1) % c.Size()
	for next != c.Rank() && c.Failed(next) {
		next = (next + 1) % c.Size()
	}
	if c.passedTo != next+1 && next != c.Rank() && !c.Revoked() {
		c.passedTo = next + 1
		c.node.control.SendControlLazy(c.Member(next), serviceRollCall, append(c.header(), 1))
	}
}

// leaveRoll precedes retirement.
func (c *Comm) leaveRoll() {
	if c.revokedSomewhere {
		c.doubtChildren()
	}
	if parent := c.node.comms[c.parent]; parent != nil {
		delete(parent.children, c)
	}
}
