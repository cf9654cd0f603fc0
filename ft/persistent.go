package ft

import (
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// A Persistent is a send or a receive that can be started again and again, as a persistent request of
// MPI's. It is active from Start until the request that Start returned is spent. At other times it holds
// nothing of the library's, so it needs no freeing, and its buffer is the program's.
type Persistent struct {
	c       *Comm
	b       datatype.Buffer
	op      p2p.Op
	receive bool

	// The engine's lock guards these.
	latest   pml.Request
	starting bool // beginning an operation may release the lock
}

var (
	errNilPersistent = fault.Invalid("the persistent request is nil")
	errStillActive   = fault.Invalid("the persistent request is still active: wait for it before starting it again")
)

// SendInit prepares an Isend of whatever b holds at each Start.
func (c *Comm) SendInit(b Buffer, dst, tag int) *Persistent {
	return &Persistent{c: c, b: b.b, op: p2p.Op{Name: "SendInit", Rank: dst, Tag: tag}}
}

// SsendInit prepares an Issend.
func (c *Comm) SsendInit(b Buffer, dst, tag int) *Persistent {
	return &Persistent{c: c, b: b.b, op: p2p.Op{Name: "SsendInit", Rank: dst, Tag: tag, Synchronous: true}}
}

// RecvInit prepares an Irecv.
func (c *Comm) RecvInit(b Buffer, src, tag int) *Persistent {
	return &Persistent{c: c, b: b.b, op: p2p.Op{Name: "RecvInit", Rank: src, Tag: tag}, receive: true}
}

// Start begins the operation, just as the Isend, Issend or Irecv would now. So a bad argument, a failed
// peer and a revoked or freed communicator are the result of each request, and [Error.Op] names the call that
// prepared it. p can be started again whatever the result was, and stays on its communicator.
//
// If p is active, the new request fails with [ErrInvalid] and the earlier one goes on. An operation that has
// ended is still active until its result is taken, and so is a receive after [ErrProcFailedPending].
func (p *Persistent) Start() Request {
	switch {
	case p == nil || p.op.Name == "":
		r := Request{orphan: new(atomic.Pointer[Error])}
		r.orphan.Store(&Error{Op: "Start", Err: errNilPersistent})
		return r
	case !p.c.valid():
		return orphanRequest(p.op.Name)
	}
	var r pml.Request
	p.c.e.Lock()
	if p.starting || !p.latest.Spent() {
		r = p.c.c.Refuse(&p2p.Op{Name: "Start", Rank: ProcNull}, errStillActive)
	} else {
		p.starting = true
		r = p.begin()
		p.latest, p.starting = r, false
	}
	p.c.e.Unlock()
	return Request{r: r}
}

func (p *Persistent) begin() pml.Request {
	c, op := p.c.c, &p.op
	if p.receive {
		if r, ok := c.IrecvExpress(op.Name, p.b, op.Rank, op.Tag); ok {
			return r
		}
		return c.Irecv(p.b, op)
	}
	if !op.Synchronous && c.SendExpress(p.b, op.Rank, op.Tag) {
		return c.Sent(p.b, op.Tag)
	}
	return c.Isend(p.b, op)
}

// StartAll starts each in order, and appends their requests to reqs. One that fails does not stop the rest.
func StartAll(reqs []Request, all ...*Persistent) []Request {
	for _, p := range all {
		reqs = append(reqs, p.Start())
	}
	return reqs
}
