package ft

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/pml"
)

// A Request is a handle on an operation that has begun. It is a small value, and copies are the same
// request. Once it has given its final result, to exactly one caller, it is spent, like the zero Request.
type Request struct {
	r pml.Request
	// orphan holds the error of an operation that had no communicator, until it is taken.
	orphan *atomic.Pointer[Error]
}

var errSpent = fault.Invalid("the request is spent")

func orphanRequest(op string) Request {
	r := Request{orphan: new(atomic.Pointer[Error])}
	r.orphan.Store(&Error{Op: op, Err: errNilComm})
	return r
}

func (r Request) takeOrphan() error {
	if r.orphan != nil {
		if err := r.orphan.Swap(nil); err != nil {
			return err
		}
	}
	return nil
}

// orphanResult returns the result of a request that belongs to no job.
func (r Request) orphanResult(op string) (final bool, err error) {
	if err := r.takeOrphan(); err != nil {
		return true, err
	}
	return false, newError(op, noRank, errSpent)
}

// Wait returns the result. After the context's error or [ErrProcFailedPending] the request is still
// active, and still owns its buffers. A spent request gives [ErrInvalid].
func (r Request) Wait(ctx context.Context) (Status, error) {
	e := r.r.Engine()
	switch {
	case ctx == nil:
		return Status{}, newError("Wait", noRank, errNilContext)
	case e == nil:
		_, err := r.orphanResult("Wait")
		return Status{}, err
	}
	e.Lock()
	status, err := r.r.Wait(ctx)
	e.Unlock()
	return Status(status), wrap("Wait", noRank, err)
}

// Test makes progress without blocking, and reports whether the request has just given its final result.
func (r Request) Test() (Status, bool, error) {
	e := r.r.Engine()
	if e == nil {
		final, err := r.orphanResult("Test")
		return Status{}, final, err
	}
	e.Lock()
	status, final, err := r.r.Test()
	e.Unlock()
	return Status(status), final, wrap("Test", noRank, err)
}

// Done returns a channel that is closed when Wait would not block. Ask again after [ErrProcFailedPending].
func (r Request) Done() <-chan struct{} {
	e := r.r.Engine()
	if e == nil {
		return r.r.Done() // closed, and needs no lock
	}
	e.Lock()
	defer e.Unlock()
	return r.r.Done()
}

// Cancel asks for the operation to stop. Wait then gives either [ErrCanceled], with nothing sent or
// received, or the normal result. A send that has not finished waits for its receiver's answer; [WaitAll]
// with an ended context does not. Canceling a collective revokes its communicator.
func (r Request) Cancel() {
	if e := r.r.Engine(); e != nil {
		e.Lock()
		defer e.Unlock()
		r.r.Cancel()
	}
}

// WaitAny waits for one of the requests, which belong to one job, and returns its index with what
// its Wait would. It skips those that are spent. The index is -1 if all are, or if ctx ends.
func WaitAny(ctx context.Context, reqs ...Request) (int, Status, error) {
	const op = "WaitAny"
	if ctx == nil {
		return -1, Status{}, newError(op, noRank, errNilContext)
	}
	var e *pml.Engine
	for i, r := range reqs {
		switch own := r.r.Engine(); {
		case own == nil:
			if err := r.takeOrphan(); err != nil {
				return i, Status{}, err
			}
		case e != nil && own != e:
			return -1, Status{}, newError(op, noRank, fault.Invalid("the requests belong to different jobs"))
		default:
			e = own
		}
	}
	if e == nil {
		return -1, Status{}, nil
	}
	e.Lock()
	i, status, err := e.WaitAny(ctx, len(reqs), func(i int) pml.Request { return reqs[i].r })
	e.Unlock()
	return i, Status(status), wrap(op, noRank, err)
}

// WaitAll waits for every request that is not spent, and joins their errors. All are spent when it
// returns. A wildcard receive that a failure makes pending is withdrawn, with [ErrProcFailed]. If ctx
// ends, the unfinished requests end as [Comm.Send] and [Comm.Recv] do then.
func WaitAll(ctx context.Context, reqs ...Request) error {
	const op = "WaitAll"
	if ctx == nil {
		return newError(op, noRank, errNilContext)
	}
	var errs []error
	for expired := false; len(reqs) > 0; {
		e := reqs[0].r.Engine()
		if e == nil {
			errs, reqs = append(errs, reqs[0].takeOrphan()), reqs[1:]
			continue
		}
		e.Lock()
		for e.Flush(); len(reqs) > 0 && reqs[0].r.Engine() == e; reqs = reqs[1:] {
			if reqs[0].r.FinishExpress() {
				continue
			}
			if !expired && reqs[0].r.Await(ctx) != nil {
				expired = true
				e.Unlock()
				expire(reqs)
				e.Lock()
			}
			if _, err := reqs[0].r.Finish(ctx); err != nil {
				errs = append(errs, newError(op, noRank, err))
			}
		}
		e.Unlock()
	}
	return errors.Join(errs...)
}

// expire cancels all the requests at once, since each may take a moment to end.
func expire(reqs []Request) {
	for len(reqs) > 0 {
		e := reqs[0].r.Engine()
		if e == nil {
			reqs = reqs[1:]
			continue
		}
		e.Lock()
		for ; len(reqs) > 0 && reqs[0].r.Engine() == e; reqs = reqs[1:] {
			reqs[0].r.Expire()
		}
		e.Unlock()
	}
}
