package node

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Check returns an invariant of the members, the closing or the communicators that does not hold. It is for tests
// and the simulator, and changes nothing. All hold whenever the engine's lock is free.
func (n *Node) Check() error {
	return cmp.Or(n.checkMembers(), n.checkSpares(), n.checkClosing(), n.comms.Check())
}

// hasFailed is false once the engine has ended, when verdicts are no longer acted on.
func (n *Node) hasFailed(member int) bool { return n.Engine.Err() == nil && n.control.Failed(member) }

func (n *Node) checkMembers() error {
	for _, spare := range n.spares {
		if spare.admitted && n.forgotten.Has(spare.member) {
			return fmt.Errorf("member %d is forgotten, and Close would count it", spare.member)
		}
	}
	for i, member := range n.waiting {
		switch {
		case n.at(member).admitted:
			return fmt.Errorf("member %d is admitted, and waits in the pool", member)
		case n.hasFailed(member):
			return fmt.Errorf("member %d has failed, and waits in the pool", member)
		case slices.Contains(n.waiting[:i], member):
			return fmt.Errorf("member %d is in the pool twice", member)
		}
	}
	return nil
}

func (n *Node) checkSpares() error {
	for id, r := range n.recruiting {
		if r.Over() || r.ClaimID() != id {
			return fmt.Errorf("the recruitment for claim %#x is kept as %#x, with over %v", r.ClaimID(), id, r.Over())
		}
	}
	switch {
	case n.World != nil && n.offer != nil:
		return errors.New("this member is in the job, and has an offer to join it")
	case n.World != nil && !n.at(n.member).admitted:
		return errors.New("this member has a World, and is not admitted")
	}
	return nil
}

func (n *Node) checkClosing() error {
	// Exactly one of the two holds in a member that is closing, and neither in any other.
	flushing, saidGoodbye := len(n.unflushed) > 0, n.goodbye != nil
	if flushing && saidGoodbye || n.closing != (flushing || saidGoodbye) {
		return fmt.Errorf("closing is %v, with flushing %v and goodbye said %v", n.closing, flushing, saidGoodbye)
	}
	for member := range n.unflushed {
		if n.hasFailed(member) {
			return fmt.Errorf("member %d has failed, and Close waits for it", member)
		}
	}
	return nil
}
