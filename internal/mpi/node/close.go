package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/service"
	"github.com/muster-ft/muster/pml"
)

// closeState is the state of Close, which has three steps. A member makes sure that its messages have arrived,
// says goodbye to its peers, and enters an agreement of all the admitted members. That decision ends the job.
type closeState struct {
	closing   bool
	unflushed map[int]bool // the peers that have yet to answer service.Flush
	goodbye   []byte       // nil until they all have
	ended     pml.Signal
}

// Close returns when every live member has closed, and leaves if ctx ends first. The caller holds no lock.
func (n *Node) Close(ctx context.Context) error {
	graced, cancel := n.withGrace(ctx)
	defer cancel()
	e := n.Engine
	e.Lock()
	if !n.closing && e.Err() == nil {
		n.beginClose()
	}
	err := e.Await(ctx, func() bool { return e.Err() != nil }, &n.ended)
	if e.Err() == nil {
		e.End(fault.ErrLeft)
	} else if err = e.Err(); n.closedEarly(err) || fault.Finished(err) {
		err = nil
	}
	e.Unlock()
	n.awaitRelease(graced)
	return err
}

// closedEarly reports that a closing member was convicted because others needed more of it, or has parted from them.
func (n *Node) closedEarly(cause error) bool {
	return n.closing && (errors.Is(cause, fault.Fenced{Cause: fault.Left}) || errors.Is(cause, fault.ErrParted))
}

func (n *Node) beginClose() {
	n.closing, n.unflushed = true, map[int]bool{n.member: true}
	n.fuse.Closing()
	n.control.BeginClose()
	n.comms.CloseWindows()
	n.comms.ClosePorts()
	for _, member := range n.control.Contacts() {
		n.unflushed[member] = true
		n.control.SendControl(member, service.Flush, nil)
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
	n.goodbye = n.comms.Goodbye()
	n.control.Depart()
	for _, member := range n.control.Contacts() {
		n.sayGoodbye(member)
	}
	n.control.WhenSettled(func() { n.comms.AgreeToClose(n.admitted()) })
}

// sayGoodbye first sends every verdict and revoke that may have made this member stop early. A peer that is
// waiting for it must fail for that reason, and not convict it for having left.
func (n *Node) sayGoodbye(member int) {
	if verdicts := n.control.Verdicts(); len(verdicts) > 0 {
		n.control.SendControl(member, service.Verdicts, service.AppendVerdicts(nil, verdicts...))
	}
	n.comms.SendRevokes(member)
	n.control.SendControl(member, service.Goodbye, n.goodbye)
}

// Leave goes at once, as a failed member. The caller holds no lock.
func (n *Node) Leave(ctx context.Context) error {
	graced, cancel := n.withGrace(ctx)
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
	graced, cancel := n.withGrace(ctx)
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
		n.control.SendControl(member, service.Abort, []byte(text))
	}
	n.Engine.End(fmt.Errorf("%w %s", fault.ErrAborted, text))
}
