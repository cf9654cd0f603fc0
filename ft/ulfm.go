package ft

import (
	"context"
	"iter"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// Revoke makes the communicator's operations, unfinished and later, fail with [ErrRevoked] at every
// rank. Agreements, shrinks and local calls go on working. Any rank may call it, and it waits for nobody.
func (c *Comm) Revoke() error {
	if err := c.enter(context.Background(), "Revoke"); err != nil {
		return err
	}
	err := c.c.Usable()
	if err == nil {
		c.c.Revoke()
	}
	return c.leave("Revoke", err)
}

// Revoked reports whether this rank knows of a revoke.
func (c *Comm) Revoked() bool {
	if !c.valid() {
		return false
	}
	c.e.Lock()
	defer c.e.Unlock()
	return c.c.Revoked()
}

// Agree returns the bitwise AND of the live ranks' flags. All survivors get the same flags and the
// same error, whoever dies. The error is [ErrProcFailed] if there is a failure that some rank had not
// acknowledged, and the flags are valid then too. If ctx ends, the agreement finishes in the background.
func (c *Comm) Agree(ctx context.Context, flags uint64) (uint64, error) {
	if err := c.enter(ctx, "Agree"); err != nil {
		return 0, err
	}
	a := c.c.Begin(comm.Agree, flags)
	err := a.Wait(ctx)
	flags = a.Flags // an abandoned agreement writes them once the lock is free
	return flags, c.leave("Agree", err)
}

// Shrink returns a new communicator of the ranks that are not known to have failed, in their old
// order, and the same at all of them. No failure or revoke makes it fail. If ctx ends, it finishes
// in the background, and the communicator that the others get is revoked.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	if err := c.enter(ctx, "Shrink"); err != nil {
		return nil, err
	}
	return c.regroup(ctx, "Shrink", c.c.Begin(comm.Shrink, 0))
}

func (c *Comm) regroup(ctx context.Context, op string, a *comm.Agreement) (*Comm, error) {
	err := a.Wait(ctx)
	a.Abandon()
	return newComm(a.Comm()), c.leave(op, err)
}

// A Future is the result of an agreement or a Dup that has begun.
type Future[T any] struct {
	op   string
	c    *Comm
	call background
	// result is called with the lock held.
	result func() T
}

// background is a call that goes on by itself.
type background interface {
	Wait(context.Context) error
	Done() <-chan struct{}
}

func beginFuture[T any](c *Comm, op string, begin func() (background, func() T)) *Future[T] {
	f := &Future[T]{op: op, c: c}
	if c.valid() {
		c.e.Lock()
		defer c.e.Unlock()
		c.e.Hurry()
		f.call, f.result = begin()
	}
	return f
}

// Iagree begins an Agree. Several may be under way; they match in call order.
func (c *Comm) Iagree(flags uint64) *Future[uint64] {
	return beginFuture(c, "Iagree", func() (background, func() uint64) {
		a := c.c.Begin(comm.Agree, flags)
		return a, func() uint64 { return a.Flags }
	})
}

// Ishrink begins a Shrink.
func (c *Comm) Ishrink() *Future[*Comm] {
	return beginFuture(c, "Ishrink", func() (background, func() *Comm) {
		a := c.c.Begin(comm.Shrink, 0)
		return a, sameComm(a.Comm)
	})
}

// sameComm gives every Wait the same *Comm, once there is one.
func sameComm(made func() *comm.Comm) func() *Comm {
	var c *Comm
	return func() *Comm {
		if c == nil {
			c = newComm(made())
		}
		return c
	}
}

// Wait returns the result, as often as it is called. After the context's error the call goes on.
func (f *Future[T]) Wait(ctx context.Context) (result T, err error) {
	if f == nil {
		return result, newError("Wait", noRank, fault.Invalid("the future is nil"))
	}
	if err := f.c.enter(ctx, f.op); err != nil {
		return result, err
	}
	err = f.call.Wait(ctx)
	return f.result(), f.c.leave(f.op, err)
}

// Done returns a channel that is closed when Wait would not block.
func (f *Future[T]) Done() <-chan struct{} {
	if f == nil || f.call == nil {
		return Request{}.Done()
	}
	f.c.e.Lock()
	defer f.c.e.Unlock()
	return f.call.Done()
}

// Failed returns the ranks that this one knows to have failed, in the order in which it learnt of
// them. The list only grows at its end.
func (c *Comm) Failed() []int {
	if !c.valid() {
		return nil
	}
	c.e.Lock()
	defer c.e.Unlock()
	var ranks []int
	for _, f := range c.c.Failures() {
		ranks = append(ranks, f.Rank)
	}
	return ranks
}

// AckFailed acknowledges the first n ranks of Failed, and returns how many are acknowledged in all.
// Acknowledged failures no longer disturb wildcard receives or, once all ranks have done so, Agree.
func (c *Comm) AckFailed(n int) int {
	if !c.valid() {
		return 0
	}
	c.e.Lock()
	defer c.e.Unlock()
	return c.c.Acknowledge(n)
}

// A Cause says why a rank was declared failed.
type Cause int

// The causes.
const (
	// CauseExited means that the operating system reported that the process had ended without Close.
	CauseExited = Cause(fault.Exited)
	// CauseLeaseExpired means that it stopped renewing its lease, and answered no probe.
	CauseLeaseExpired = Cause(fault.LeaseExpired)
	// CauseUnreachable means that its links failed.
	CauseUnreachable = Cause(fault.Unreachable)
	// CauseLeft means that it called Leave, or called Close while another rank still needed it.
	CauseLeft = Cause(fault.Left)
	// CauseEvicted means that an operator convicted it, with `muster evict`.
	CauseEvicted = Cause(fault.Evicted)
	// CauseHeartbeatTimeout means that it was silent for as long as its [WithFailureTimeout] allows.
	CauseHeartbeatTimeout = Cause(fault.HeartbeatTimeout)
)

func (c Cause) String() string { return fault.Cause(c).String() }

// A Failure is the verdict on one rank.
type Failure struct {
	Rank  int
	Cause Cause
	// At is when this rank learnt of it.
	At time.Time
}

// Failures yields the failures so far and then each as it is learnt, until ctx ends, the
// communicator is freed or the job ends.
func (c *Comm) Failures(ctx context.Context) iter.Seq[Failure] {
	return func(yield func(Failure) bool) {
		for i := 0; c.enter(ctx, "Failures") == nil; i++ {
			if !c.c.AwaitFailure(ctx, i) {
				c.e.Unlock()
				return
			}
			f := c.c.Failures()[i]
			c.e.Unlock()
			if !yield(Failure{Rank: f.Rank, Cause: Cause(f.Cause), At: f.At}) {
				return
			}
		}
	}
}
