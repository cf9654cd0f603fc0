package resilient

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// An Epoch is one call of [Run]'s body, on one set of ranks.
type Epoch struct {
	number    int
	config    Config
	store     *store
	archive   *archive
	deathLogs *deathLogs
	lifetime  context.Context // the body's
	// work is the body's communicator, and private carries the checkpoints.
	work, private       *ft.Comm
	inner, innerPrivate *comm.Comm
	family              *comm.Family
	hosts, lost         []int
	// domains has each rank's failure domain, on each level from the widest, and startedAs its name.
	domains   [][]int
	startedAs []int

	// These belong to the store's lock.
	versions int
	place    *placement
	// placed is set once the checkpoint is one of this epoch's versions.
	placed  bool
	plan    *plan
	coder   *coder
	flusher *flusher
	ending
}

// ending is what an epoch's Saves mean for the next.
type ending struct {
	savedNew bool
	leaving  []int // the ranks that are to retire, in rising order
	// regrouped is set once all ranks are known to be ready for those to leave, and for spares to join.
	regrouped bool
}

func (l *loop) newEpoch(work, private *comm.Comm) *Epoch {
	e := &Epoch{
		number: l.number, config: l.Config, store: l.store, archive: l.archive, deathLogs: &l.deathLogs, lost: l.lost,
		work: public(work), private: public(private), inner: work, innerPrivate: private,
	}
	locked(work, func() {
		e.family, e.hosts, e.domains = comm.NewFamily(work, private), work.Hosts(), work.Domains()
		for rank := range work.Size() {
			e.startedAs = append(e.startedAs, node.StartedAs(work, rank))
		}
	})
	return e
}

// Comm returns the epoch's communicator. It is revoked and freed when the epoch ends, with every
// communicator and window that was derived from it.
func (e *Epoch) Comm() *ft.Comm {
	if e == nil {
		return nil
	}
	return e.work
}

// Number counts the epochs from 0, alike at all ranks.
func (e *Epoch) Number() int {
	if e == nil {
		return 0
	}
	return e.number
}

// Lost names the processes that have failed since the last epoch began, alike at all ranks. It gives the
// ranks that they were started with, as the launcher does, in rising order.
func (e *Epoch) Lost() []int {
	if e == nil {
		return nil
	}
	return slices.Sorted(slices.Values(e.lost))
}

// context returns the body's. Every rank learns of a failure or a revoke by itself, so each can stop
// the whole family without a word to the others. A rank that gives up revokes the team.
func (e *Epoch) context(parent context.Context, team *comm.Comm) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	e.lifetime = ctx
	job := node.Of(e.inner).Lifetime
	stopAfter := context.AfterFunc(job, func() { cancel(context.Cause(job)) })
	watch := func(onFault func(cause error)) {
		locked(e.inner, func() {
			for _, c := range [...]*comm.Comm{e.inner, e.innerPrivate, team} {
				c.Watch(onFault)
			}
		})
	}
	watch(func(cause error) {
		cancel(bridge.Error("Run", e.inner.Rank(), cause))
		e.family.Revoke()
	})
	return ctx, func() {
		watch(nil)
		stopAfter()
		cancel(nil)
	}
}

// outcome follows the body. If that has succeeded, it waits until the last Save is on storage.
func (e *Epoch) outcome(bodyErr error) ending {
	e.store.mu.Lock()
	defer e.store.mu.Unlock()
	if bodyErr == nil {
		_ = e.flusher.finish(e.lifetime) // the work is done all the same, and the leader has logged a failure
	}
	return e.ending
}

func (e *Epoch) end() { locked(e.inner, e.family.End) }

// call runs one of the checkpoint's collectives.
func (e *Epoch) call(ctx context.Context, op string, act func() error) error {
	if e == nil || e.store == nil {
		return bridge.Error(op, -1, fault.Invalid("the epoch did not come from Run"))
	}
	if ctx == nil {
		return bridge.Error(op, e.work.Rank(), e.interrupt(errNilContext))
	}
	e.store.mu.Lock()
	defer e.store.mu.Unlock()
	err := e.interrupt(e.flusher.admit(ctx))
	if err == nil {
		err = act()
	}
	if step, ok := errors.AsType[*ft.Error](err); ok {
		err = step.Err // the caller made no Allgather or Irecv
	}
	return bridge.Error(op, e.work.Rank(), err)
}

// interrupt follows an error that the other ranks may not have, and so keeps them from waiting. It
// goes by the private communicator, because the body may have freed its own.
func (e *Epoch) interrupt(err error) error {
	if err != nil {
		locked(e.inner, e.innerPrivate.Revoke)
	}
	return err
}
