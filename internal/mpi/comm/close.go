package comm

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/pml"
)

// closeState is the state of Close, which has three steps. A member makes sure that its messages have arrived,
// says goodbye to its peers, and enters an agreement on the closing communicator, which has every admitted member.
// That decision ends the job. Admitting spares replaces the closing communicator, and members that are closing
// start the agreement again in the new one.
type closeState struct {
	closeComm *Comm
	closing   bool
	unflushed map[int]bool
	goodbye   []byte
	// departed has, for each member that has said goodbye, the first agreement that it will not
	// join on each context. It joins none on the others.
	departed map[int]map[uint64]uint64
	ended    pml.Signal
}

// Close returns when every live member has closed, and leaves if ctx ends first. The caller holds no lock.
func (n *Node) Close(ctx context.Context) error {
	graced, cancel := withGrace(ctx)
	defer cancel()
	e := n.Engine
	e.Lock()
	if !n.closing && e.Err() == nil {
		n.beginClose()
	}
	err := e.Await(ctx, func() bool { return e.Err() != nil }, &n.ended)
	if e.Err() == nil {
		e.End(fault.ErrLeft)
	} else if err = e.Err(); n.closedEarly(err) || errors.Is(err, fault.ErrClosed) && !errors.Is(err, fault.ErrLeft) {
		err = nil
	}
	e.Unlock()
	n.awaitRelease(graced)
	return err
}

// closedEarly reports that a closing member was convicted because others needed more of it.
func (n *Node) closedEarly(cause error) bool {
	return n.closing && errors.Is(cause, fault.Fenced{Cause: fault.Left})
}

func (n *Node) beginClose() {
	n.closing, n.unflushed = true, map[int]bool{n.member: true}
	n.control.BeginClose()
	for _, member := range n.control.Contacts() {
		n.unflushed[member] = true
		n.control.SendControl(member, serviceFlush, nil)
	}
	n.flushed(n.member)
}

func (n *Node) flushed(member int) {
	if !n.unflushed[member] {
		return
	}
	if delete(n.unflushed, member); len(n.unflushed) > 0 {
		return
	}
	n.goodbye = []byte{}
	for id, c := range n.comms {
		if m := c.machines[serviceAgree]; m != nil {
			n.goodbye = wire.AppendUint(wire.AppendUint(n.goodbye, id), m.Next())
		}
	}
	n.control.Depart()
	for _, member := range n.control.Contacts() {
		n.sayGoodbye(member)
	}
	n.enterCloseAgreement()
}

// Traffic for a closing context is kept until this member closes too, or the context is out of date.
func isClosing(id uint64) bool { return id-firstClosingID < roster.MaxMembers }

func (n *Node) closingID() uint64 { return firstClosingID + uint64(n.admissions) }

func (n *Node) enterCloseAgreement() {
	n.closeComm = n.open(n.closingID(), n.admitted())
	n.closeComm.Begin(closeJob, 0)
}

// renewCloseComm replaces the closing communicator after spares were admitted or returned. The agreement on the
// old one can still succeed only if no live member knew of that change.
func (n *Node) renewCloseComm() {
	old := n.closingID()
	n.admissions++
	delete(n.held, old)
	delete(n.comms, old)
	n.control.Discard(old)
	if n.closeComm != nil {
		n.enterCloseAgreement()
	}
}

func readGoodbye(body []byte) (map[uint64]uint64, error) {
	limits := map[uint64]uint64{}
	r := wire.NewReader(body)
	for r.More() {
		id := r.Uint()
		limits[id] = r.Uint()
	}
	return limits, r.Err()
}

func (n *Node) onGoodbye(from int, body []byte) error {
	limits, err := readGoodbye(body)
	if err != nil {
		return err
	}
	if n.departed == nil {
		n.departed = map[int]map[uint64]uint64{}
	}
	n.departed[from] = limits
	n.control.Departed(from)
	for _, c := range n.comms {
		c.convictDeparted()
		if c.window != nil {
			c.window.ConvictDepartedHolders()
		}
	}
	return nil
}

// convictDeparted convicts a closed member that an agreement would wait for in vain.
func (c *Comm) convictDeparted() {
	n := c.node
	if len(n.departed) == 0 || len(c.agreements) == 0 || c == n.closeComm {
		return
	}
	for rank, instance := range c.machine(serviceAgree).Awaited() {
		if limits, ok := n.departed[c.Member(rank)]; ok && instance >= limits[c.ID()] {
			// The verdict changes the machine, and brings us back here for the next.
			n.control.Convict(fault.Verdict{Member: c.Member(rank), Cause: fault.Left}, fault.Witnessed)
			return
		}
	}
}

// Leave goes at once, as a failed member. The caller holds no lock.
func (n *Node) Leave(ctx context.Context) error {
	graced, cancel := withGrace(ctx)
	defer cancel()
	n.Engine.Lock()
	first := n.Engine.Err() == nil
	n.Engine.End(fault.ErrLeft)
	n.Engine.Unlock()
	switch released := n.awaitRelease(graced); {
	case !first:
		return nil
	case !released:
		return fmt.Errorf("this rank has left, but etcd may not have heard: %w", ctx.Err())
	}
	return n.releaseErr
}

// Abort ends the job for every member. The caller holds no lock.
func (n *Node) Abort(ctx context.Context, reason string) error {
	graced, cancel := withGrace(ctx)
	defer cancel()
	reason = fault.Clip(reason)
	e := n.Engine
	e.Lock()
	err := e.Err()
	e.Unlock()
	if err != nil && !errors.Is(err, fault.ErrAborted) {
		return err
	}
	// etcd hears first. Otherwise a member with no link to us could take our going for a failure.
	if err = nil; n.detector != nil {
		recorded := make(chan error, 1)
		go func() { recorded <- n.detector.Abort(ctx, reason) }()
		select {
		case err = <-recorded:
		case <-graced.Done():
			err = fmt.Errorf("etcd may not have heard: %w", ctx.Err())
		}
	}
	e.Lock()
	if errors.Is(err, fault.ErrFenced) {
		e.End(err)
	} else {
		n.abort(fmt.Sprintf("by rank %d: %s", n.member, reason))
	}
	e.Unlock()
	n.awaitRelease(graced)
	return err
}

func (n *Node) abort(text string) {
	for _, member := range n.control.Contacts() {
		n.control.SendControl(member, serviceAbort, []byte(text))
	}
	n.Engine.End(fmt.Errorf("%w %s", fault.ErrAborted, text))
}
