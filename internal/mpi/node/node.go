// Package node makes a process a member of a job. It opens the transports, registers with the detector, and
// starts the engine. It then passes verdicts among the detector, the engine, the peers and the communicators,
// finds spares for the communicators that want them, and closes.
//
// The engine's lock guards everything here. Unless a function says otherwise, its caller holds it.
package node

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/fuse"
	"github.com/muster-ft/muster/internal/mpi/service"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
)

// Node is one member of a job.
type Node struct {
	Engine *pml.Engine
	// World has the members that began the job or, in a spare, those that admitted it. Lifetime ends
	// with the job. After Join neither needs the lock.
	World    *comm.Comm
	Lifetime context.Context
	// Parent, in a spare that a Spawn has admitted, is the intercommunicator to its callers. World has only the children.
	Parent *comm.Comm

	control      wiring.Control // of Engine
	member, size int
	log          *zap.Logger
	// mesh and detector are nil in a job that stands alone.
	mesh       *mesh.Mesh
	detector   comm.Membership
	memory     *alloc.Shared
	registered alloc.Registered
	fuse       *fuse.Process // usually nil
	// descriptorLimit is that on open files, or zero in a job that stands alone.
	descriptorLimit uint64

	comms *comm.Table
	relaying
	membership
	spareState
	closeState
	heartbeatState
	runHistory
	vigil
	nameState
	policy wiring.Policy

	recruiting   map[uint64]*recruitment // by the context that each would make
	spareWorkers sync.WaitGroup
	initTimeout  time.Duration
	fakeGrace    time.Duration // in place of grace

	endLifetime context.CancelCauseFunc
	onEnd       func(cause error) // may be nil
	observing   bool              // the detector has been given its observer; only joining uses this
	joined      atomic.Bool
	released    chan struct{} // closed once the node holds nothing
	releaseErr  error
}

// commHost is a Node as its communicators see it.
type commHost struct{ *Node }

// Of returns the member that has a communicator. It needs no lock.
func Of(c *comm.Comm) *Node { return c.Host().(commHost).Node }

// owner is a Node as the engine sees it.
type owner struct{ *Node }

func (n owner) Connected(member int) {
	n.noteLink(member)
	if n.policy.Reprieve > 0 && !n.closing {
		n.control.SendControl(member, service.Flush, nil) // collectives wait to hear from it
	}
	if n.goodbye != nil {
		n.sayGoodbye(member)
	}
}

func (n owner) Reached(member int, reach fault.Reach) { n.detector.Reached(member, reach) }

func (n owner) Convicted(v fault.Verdict, source fault.Source) {
	n.relay(v, source)
	n.dropFailed(v.Member)
	n.heartbeats.Failed(v.Member)
	n.watchSuccessor()
	n.flushed(v.Member)
	n.comms.Failed(v.Member)
	if n.namesStale = true; n.isDeath(v) {
		n.comms.DisturbPorts(v)
	}
	n.keepVigil(v)
}

func (n owner) Idle(id uint64)              { n.comms.Idle(id) }
func (n owner) Mismatched(id uint64)        { n.comms.Mismatched(id) }
func (n owner) Unknown(id uint64, from int) { n.comms.Unknown(id, from) }

func (n owner) Received(from int, kind uint8, body []byte) {
	var err error
	switch kind {
	case service.Agree, service.Retire, service.Revoke, service.Absent, service.Window, service.Ping, service.Letter,
		service.Knock, service.Withdrawal:
		err = n.comms.ReceiveNotice(from, kind, body)
	case service.Verdicts:
		err = n.receiveVerdicts(from, body)
	case service.Abort:
		n.abort(string(body))
	case service.Flush:
		n.control.SendControl(from, service.Flushed, nil)
	case service.Flushed:
		n.flushed(from)
	case service.Goodbye:
		err = n.comms.ReceiveGoodbye(from, body)
	case service.Inquiry:
		n.answerInquiry(from)
	case service.Tolerant, service.Intolerant:
		n.answered(from, kind == service.Tolerant)
	default:
		err = errors.New("unknown service")
	}
	n.comms.LogDropped(from, err)
}

// Finished means that every live member was closing. One that is not has missed its own verdict.
func (n owner) Finished() {
	switch {
	case n.closing:
		n.Engine.End(fault.ErrClosed)
	case n.World == nil:
		n.Engine.End(fault.ErrJobDone)
	default:
		n.Engine.End(fault.Fenced{Cause: fault.Unreachable})
	}
}

func (n owner) Ended(cause error) {
	if n.detector != nil {
		n.detector.WithdrawNotice() // the program may exit before release runs
		n.heartbeats.Stop()
		n.mesh.ReleaseLifelines()
	}
	n.stopRelaying()
	n.comms.Ended(cause)
	// A recruitment can outlive a dropped communicator, and so be unknown to the table.
	for _, r := range n.recruiting {
		r.Fail(cause)
	}
	n.Engine.Fire(&n.ended)
	n.Engine.Fire(&n.changed)
	if errors.Is(cause, fault.ErrClosed) || errors.Is(cause, fault.ErrJobDone) || n.closedEarly(cause) {
		n.endLifetime(fault.ErrClosed)
	} else {
		n.log.Warn("the job has ended for this rank", zap.Error(cause))
		n.endLifetime(cause)
	}
	if n.joined.Load() {
		if n.onEnd != nil {
			n.onEnd(context.Cause(n.Lifetime))
		}
		go n.release(cause)
	}
}

// observer is a Node as the detector sees it. Its methods take the lock.
type observer struct{ *Node }

func (n observer) Convicted(v fault.Verdict) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	n.recorded(v.Member)
	n.control.Convict(v, fault.Recorded)
}

func (n observer) accused(by int) {
	if !n.joined.Load() {
		return
	}
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if by >= 0 && n.at(by).admitted {
		n.control.Connect(by)
	}
}

func (n observer) Ended(cause error) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if errors.Is(cause, roster.ErrFinished) {
		owner(n).Finished()
	} else {
		n.Engine.End(cause)
	}
}

// release tells etcd how the job ended here, and frees everything. It runs once, without the lock.
func (n *Node) release(cause error) {
	defer close(n.released)
	defer func() { _ = n.log.Sync() }() // only waits for the queue
	n.spareWorkers.Wait()
	n.heartbeats.Close()
	var err error
	switch {
	case n.detector == nil:
	case errors.Is(cause, fault.ErrAborted):
		n.detector.Stop()
	case fault.Finished(cause):
		err = n.detector.Finish(context.Background())
	default:
		err = n.detector.Leave(context.Background())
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

// OpenSelf makes a communicator of this member alone.
func (n *Node) OpenSelf() *comm.Comm { return n.comms.OpenSelf() }
