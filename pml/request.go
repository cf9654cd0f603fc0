package pml

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/trace"
	"github.com/muster-ft/muster/pml/internal/match"
)

type state uint8

const (
	finished     state = iota
	connecting         // a send that waits for the first link, or to be copied from a device
	flushing           // an eager send that waits to leave the process
	sending            // has an outgoing transfer
	refused            // a send whose receiver has departed; see setAside
	posted             // a receive that has not matched
	receiving          // has matched a Message
	filling            // a receive that has matched an announced eager message
	draining           // has ended, and waits for its device's last copy
	orchestrated       // finished by the layer above
)

type request struct {
	e   *Engine // never changes, so it can be read without the lock
	gen uint64  // changes when the request is spent: its result is taken, and it returns to the pool

	c *Context
	p2p.Op
	state state
	// waiting counts the goroutines in Wait. A departed sender is convicted only if somebody waits for it.
	waiting    int
	entry      match.Entry[request]
	prev, next *request
	out        *outgoing
	message    *Message
	bufferless *bufferless
	buffer     datatype.Buffer
	staging    *staging // nil unless the buffer is on a device
	// A receive whose match is undone gets back its source, which may be AnySource, and its place.
	source            int
	postedAt          uint64
	canceled, expired bool
	isSend            bool
	// withheld says that the program has no handle by which to cancel it.
	withheld bool

	status p2p.Status
	err    error
	signal Signal
	span   *trace.Span // nil unless it is being traced
}

// Request is a handle on an operation. The zero Request is spent.
type Request struct {
	r   *request
	gen uint64
}

var errSpent = fault.Invalid("the request is spent")

// newRequest returns a request in the state finished, which setState changes.
func (c *Context) newRequest(op *p2p.Op) *request {
	r := c.e.pools.requests.get()
	if r.e == nil {
		r.e = c.e
	}
	r.c, r.Op, r.status = c, *op, p2p.Status{}
	return r
}

func (r *request) handle() Request { return Request{r, r.gen} }

// setState makes a request active, or moves an active one to another state.
func (r *request) setState(s state) {
	if r.state == finished {
		r.next = r.c.active
		if r.next != nil {
			r.next.prev = r
		}
		r.c.active = r
	}
	r.state = s
}

// finish ends the request, unless its device has yet to end a copy. Nothing touches its buffer afterwards.
func (r *request) finish(err error) {
	if r.staging != nil && !r.drained(err) {
		return
	}
	if r.span != nil {
		r.traceDone(err)
	}
	if c := r.c; r.state != finished {
		if r.next != nil {
			r.next.prev = r.prev
		}
		if r.prev != nil {
			r.prev.next = r.next
		} else if c.active = r.next; c.freed || c.revoked {
			c.checkIdle()
		}
		r.prev, r.next, r.state = nil, nil, finished
		if r.e.onSettled != nil {
			r.e.checkSettled()
		}
	}
	r.err, r.buffer = err, datatype.Buffer{}
	if err != nil {
		r.e.noteSetback()
	}
	if r.Listener != nil {
		r.e.completions.Push(r)
		r.e.hasDeferred = true
	}
	r.e.Fire(&r.signal)
}

func (r *request) notify() {
	op, status, err := r.Op, r.status, r.err
	if err != nil && op.Space == p2p.Collective && r.c.reprieved {
		err = r.excuse()
	}
	r.spend()
	op.Listener.Completed(op, status, op.Meta, err)
}

func (r *request) spend() {
	r.gen++
	r.c, r.err, r.waiting, r.Listener, r.OnCancel = nil, nil, 0, nil, nil
	r.bufferless, r.canceled, r.expired, r.isSend, r.withheld = nil, false, false, false, false
	r.e.pools.requests.put(r)
}

// abort ends an active request as soon as no peer can reach its buffer.
func (r *request) abort(err error) {
	switch r.state {
	case posted:
		r.entry.Remove()
		r.finish(err)
	case connecting, flushing, refused, filling:
		r.finish(err)
	case sending:
		r.out.abort(err)
	case receiving:
		r.message.abort(err)
	case finished, draining, orchestrated:
	}
}

func (r *request) cancel() {
	switch r.state {
	case posted, connecting, refused:
		r.abort(fault.ErrCanceled)
	case flushing:
		// The message is in the stream, and will be delivered.
		r.finish(nil)
	case sending:
		r.out.cancel()
	case orchestrated:
		r.OnCancel()
	case receiving:
		// It is too late, unless the match is undone.
		r.canceled = true
	case finished, filling, draining:
	}
}

// pending reports an unmatched wildcard receive while a failure is unacknowledged.
func (r *request) pending() bool {
	return r.state == posted && r.Rank == p2p.AnySource && r.c.acked < r.c.disturbing
}

func (r *request) focus() focus {
	switch {
	case r.state == orchestrated && r.Space == p2p.Collective:
		return focus{collective: r.c}
	case r.Rank < 0 || r.state == orchestrated || r.state == finished:
		return focus{}
	}
	return focus{peer: r.e.known(r.c.members[r.Rank])}
}

// result returns the outcome of a request that is finished, and spends it, or of one that is pending.
func (r *request) result() (p2p.Status, error) {
	status, err := r.status, r.err
	if r.state != finished {
		return status, r.label(r.c.unacknowledged(fault.ErrProcFailedPending))
	}
	if err != nil {
		if r.Space == p2p.User && r.Rank >= 0 && errors.Is(err, fault.ErrProcFailed) {
			r.c.dropMessagesFrom(r.Rank)
		}
		err = r.label(err)
	}
	r.spend()
	return status, err
}

func (r *request) label(err error) error {
	return &fault.Labeled{Op: r.Name, Rank: r.c.rank, Err: err}
}

// Engine returns the engine whose lock guards the request, or nil for the zero Request. It needs no lock.
func (h Request) Engine() *Engine {
	if h.r == nil {
		return nil
	}
	return h.r.e
}

// spent reports whether the request has given its final result.
func (h Request) spent() bool { return h.r == nil || h.r.gen != h.gen }

// Spent reports whether the result has been taken. Unlike Test, it does not take it.
func (h Request) Spent() bool { return h.spent() }

// Cancel ends the request with ErrCanceled, unless it is too late for that.
func (h Request) Cancel() {
	if !h.spent() {
		h.r.cancel()
		h.r.cancelBehindStream()
	}
}

// Expire starts the cancellation that Finish would start when its context ends. Calling it on several requests
// first lets their time limits run at once.
func (h Request) Expire() {
	if !h.spent() {
		h.r.expire()
	}
}

// Orchestrate makes a generalized request, as MPI calls it: one that the caller finishes, with Complete.
// op.OnCancel must be set.
func (c *Context) Orchestrate(op *p2p.Op) Request {
	r := c.newRequest(op)
	r.tracePosted("collective")
	r.setState(orchestrated)
	return r.handle()
}

// Complete finishes a request made by Orchestrate.
func (h Request) Complete(err error) { h.r.finish(err) }

// Refuse returns a request that has already failed with err, for a call that reports its errors through a request.
func (c *Context) Refuse(op *p2p.Op, err error) Request {
	r := c.newRequest(op)
	r.finish(err)
	return r.handle()
}
