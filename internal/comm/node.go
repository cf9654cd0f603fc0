// Package comm builds communicators on the PML: it joins the job, routes verdicts, revokes and
// agreements, makes and retires contexts, and closes.
//
// The engine's lock guards everything here. Unless a function says otherwise, its caller holds it.
package comm

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/coll"
	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/internal/mesh"
	"github.com/muster-ft/muster/internal/wire"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/transport/shm"
)

// Node is one member of a job.
type Node struct {
	Engine *pml.Engine
	// World has all the members, and Lifetime ends with the job. Neither needs the lock.
	World    *Comm
	Lifetime context.Context

	member, size  int
	hosts         []int // by member
	firstSequence uint64
	log           *zap.Logger
	// mesh and detector are nil in a job that stands alone.
	mesh     *mesh.Mesh
	detector Membership
	memory   *shm.Memory

	comms map[uint64]*Comm
	runs  coll.Pool
	creations
	closure

	endLifetime context.CancelCauseFunc
	joined      bool
	released    chan struct{} // closed once the node holds nothing
	releaseErr  error
}

// owner is a Node as the engine sees it.
type owner struct{ *Node }

func (n owner) Connected(member int) {
	if n.goodbye != nil {
		n.sayGoodbye(member)
	}
}

func (n owner) Reached(member int, reach pml.Reach) {
	if reach == pml.Linked {
		n.detector.Clear(member)
	} else {
		n.detector.Suspect(member, reach == pml.Severed)
	}
}

func (n owner) Convicted(v fault.Verdict, source pml.Source) {
	n.relay(v, source)
	n.watchSuccessor()
	n.flushed(v.Member)
	delete(n.departed, v.Member)
	for _, c := range n.comms {
		if rank, ok := c.RankOf(v.Member); ok {
			c.failed(rank)
		}
	}
}

// successor returns the next live member round the ring, which may be this one.
func (n *Node) successor() int {
	next := (n.member + 1) % n.size
	for n.World.Failed(next) {
		next = (next + 1) % n.size
	}
	return next
}

// watchSuccessor keeps one link to every member, where no launcher would see it die. The end of
// that link, or the pidfd that came with it, is much quicker than a lease.
func (n *Node) watchSuccessor() {
	if !n.detector.Supervised() {
		n.Engine.Want(n.successor())
	}
}

// relay spreads a verdict without waiting for etcd, which may be down.
func (n *Node) relay(v fault.Verdict, source pml.Source) {
	body := appendVerdict(wire.AppendUint(nil, 1), v)
	if source != pml.Recorded {
		n.detector.Report(v, source == pml.Witnessed)
		// The ring reaches members that have no link to anyone who knows.
		if next := n.successor(); next != n.member {
			n.Engine.Tell(next, serviceVerdicts, body)
		}
	}
	for _, member := range n.Engine.Contacts() {
		n.Engine.Tell(member, serviceVerdicts, body)
	}
}

func (n owner) Idle(context *pml.Context) {
	if c := n.comms[context.ID()]; c != nil {
		c.quiet = true
		c.retireIfDone()
	}
}

func (n owner) Mismatched(context *pml.Context) {
	if c := n.comms[context.ID()]; c != nil {
		c.collectives.Mismatched()
	}
}

func (n owner) Unknown(id uint64, from int) { n.hold(id, from, nil) }

// Finished means that every live member was closing. One that is not has missed its own verdict.
func (n owner) Finished() {
	if n.closing {
		n.Engine.End(fault.ErrClosed)
	} else {
		n.Engine.End(fault.Fenced{Cause: fault.Unreachable})
	}
}

func (n owner) Ended(cause error) {
	for _, c := range n.comms {
		c.endAgreements(cause)
		if c.window != nil {
			c.window.Ended()
		}
	}
	n.Engine.Fire(&n.ended)
	if errors.Is(cause, fault.ErrClosed) || n.closedEarly(cause) {
		n.endLifetime(fault.ErrClosed)
	} else {
		n.log.Warn("the job has ended for this rank", zap.Error(cause))
		n.endLifetime(cause)
	}
	if n.joined {
		go n.release(cause)
	}
}

// observer is a Node as the detector sees it. Its methods take the lock.
type observer struct{ *Node }

func (n observer) Convicted(v fault.Verdict) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	n.Engine.Convict(v, pml.Recorded)
}

func (n observer) accused(by int) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if n.joined && by >= 0 && by < n.size {
		n.Engine.Connect(by)
	}
}

func (n observer) Ended(cause error) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if errors.Is(cause, detector.ErrFinished) {
		owner(n).Finished()
	} else {
		n.Engine.End(cause)
	}
}

// release tells etcd how the job ended here, and frees everything. It runs once, without the lock.
func (n *Node) release(cause error) {
	defer close(n.released)
	var err error
	switch {
	case n.detector == nil:
	case errors.Is(cause, fault.ErrAborted):
		n.detector.Stop()
	case errors.Is(cause, pml.ErrLeft), errors.Is(cause, fault.ErrFenced):
		err = n.detector.Leave(context.Background())
	default:
		err = n.detector.Finish(context.Background())
	}
	if n.mesh != nil {
		err = errors.Join(err, n.mesh.Close())
	}
	if n.releaseErr = errors.Join(err, n.Engine.Close()); n.releaseErr != nil {
		n.log.Warn("leaving the job", zap.Error(n.releaseErr))
	}
	n.Engine.Lock()
	defer n.Engine.Unlock()
	n.memory.Close()
}
