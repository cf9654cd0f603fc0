package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/pml"
)

// A Comm is a communicator: a group of ranks with a message space of its own. A nil Comm has no
// ranks, and its operations fail with [ErrInvalid].
type Comm struct {
	c    *comm.Comm
	e    *pml.Engine
	rank int
}

func newComm(c *comm.Comm) *Comm {
	if c == nil {
		return nil
	}
	return &Comm{c: c, e: c.Engine(), rank: c.Rank()}
}

func (c *Comm) valid() bool { return c != nil && c.c != nil }

// enter takes the engine's lock, unless it returns an error.
func (c *Comm) enter(ctx context.Context, op string) error {
	switch {
	case !c.valid():
		return newError(op, noRank, errNilComm)
	case ctx == nil:
		return newError(op, c.rank, errNilContext)
	}
	c.e.Lock()
	return nil
}

// leave releases the lock, and wraps the call's error in an [Error].
func (c *Comm) leave(op string, err error) error {
	c.e.Unlock()
	return wrap(op, c.rank, err)
}

// Rank returns this process's number in the communicator.
func (c *Comm) Rank() int {
	if !c.valid() {
		return noRank
	}
	return c.rank
}

// Size returns the number of ranks, failed ones included.
func (c *Comm) Size() int {
	if !c.valid() {
		return 0
	}
	return c.c.Size()
}

// Dup returns a new communicator of the same ranks. Like any collective it may fail at some ranks
// only. The others may use it among themselves. Sending to one that lacks it, or waiting for one, revokes
// it; a wildcard waits for all. Agreements leave them out.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	if err := c.enterCollective(ctx, "Dup"); err != nil {
		return nil, err
	}
	dup, err := c.c.Dup(ctx)
	return newComm(dup), c.leave("Dup", err)
}

// Idup begins a Dup.
func (c *Comm) Idup() *Future[*Comm] {
	return beginFuture(c, "Idup", func() (background, func() *Comm) {
		d := c.c.Idup()
		return d, sameComm(d.Comm)
	})
}

// Split returns a communicator of the ranks that pass the same color, ordered by key and then by
// their old rank. A negative color gives nil. It fails as Dup does.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	if err := c.enterCollective(ctx, "Split"); err != nil {
		return nil, err
	}
	part, err := c.c.Split(ctx, color, key)
	return newComm(part), c.leave("Split", err)
}

// SplitByHost returns a communicator of the ranks that share this one's kernel and network namespace,
// in their old order. It fails as Dup does.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	if err := c.enterCollective(ctx, "SplitByHost"); err != nil {
		return nil, err
	}
	part, err := c.c.SplitByHost(ctx)
	return newComm(part), c.leave("SplitByHost", err)
}

// Translate returns the rank in another communicator of the process that has this rank here, if it
// has one. It works on revoked and freed communicators.
func (c *Comm) Translate(rank int, to *Comm) (int, bool) {
	if !c.valid() || !to.valid() || c.e != to.e || rank < 0 || rank >= c.Size() {
		return noRank, false
	}
	c.e.Lock()
	defer c.e.Unlock()
	if rank, ok := to.c.RankOf(c.c.Member(rank)); ok {
		return rank, true
	}
	return noRank, false
}

// Free gives the communicator up, without waiting for anyone. Unfinished requests still complete.
// Its memory goes once every live rank has freed it.
func (c *Comm) Free() error {
	if err := c.enter(context.Background(), "Free"); err != nil {
		return err
	}
	return c.leave("Free", c.c.Free())
}
