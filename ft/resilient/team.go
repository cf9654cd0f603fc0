package resilient

import (
	"context"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

var errNilContext = fault.Invalid("the context is nil")

func open(ctx context.Context, c *ft.Comm) (*comm.Comm, error) {
	inner := bridge.Comm(c)
	switch {
	case inner == nil:
		return nil, fault.Invalid("the communicator is nil")
	case ctx == nil:
		return nil, errNilContext
	}
	return inner, nil
}

func public(c *comm.Comm) *ft.Comm { return bridge.Public(c).(*ft.Comm) }

func locked(c *comm.Comm, act func()) {
	c.Engine().Lock()
	defer c.Engine().Unlock()
	act()
}

// team is a communicator that is replaced as its ranks change. The first is the caller's.
type team struct {
	comm  *comm.Comm
	owned bool
	// concluded says that the other ranks are known to need no more of this one.
	concluded bool
}

// agree sees an agreement through, or abandons it when ctx ends.
func (t *team) agree(ctx context.Context, op string, begin func(*comm.Comm) *comm.Agreement) (a *comm.Agreement, err error) {
	locked(t.comm, func() {
		a = begin(t.comm)
		err = a.Wait(ctx)
		a.Abandon()
	})
	return a, t.fail(op, err)
}

func (t *team) fail(op string, err error) error { return bridge.Error(op, t.comm.Rank(), err) }

func (t *team) adopt(next *comm.Comm) {
	if t.owned {
		locked(t.comm, func() { _ = t.comm.Free() }) // fails only the second time
	}
	t.comm, t.owned = next, true
}

// release makes sure that nobody waits for this rank, however it has come to stop.
func (t *team) release() {
	switch {
	case !t.owned:
	case t.concluded:
		t.adopt(nil)
	default:
		locked(t.comm, t.comm.Drop)
	}
}
