package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/mpi/coll"
)

// enterCollective is enter for a call that the other ranks will be waiting in.
func (c *Comm) enterCollective(ctx context.Context, op string) error {
	if ctx == nil {
		_ = c.Revoke() // fails only where no collective could begin
	}
	return c.enter(ctx, op)
}

func (c *Comm) run(ctx context.Context, call *coll.Call) error {
	if err := c.enterCollective(ctx, call.Name); err != nil {
		return err
	}
	return c.leave(call.Name, c.c.RunCollective(ctx, call))
}

func (c *Comm) start(call *coll.Call) Request {
	if !c.valid() {
		return orphanRequest(call.Name)
	}
	c.e.Lock()
	defer c.e.Unlock()
	c.e.Hurry()
	return Request{r: c.c.Collective(call)}
}

// Barrier returns once every rank has called it.
//
// What follows holds for every collective. It fails with [ErrProcFailed] once any rank of the
// communicator is known to have failed, so it may succeed at some ranks and fail at others; success
// always means the full result. A rank that passes a bad argument, whose ctx ends, or that finds
// the others in a different collective revokes the communicator, so that nobody waits for it.
// The buffers are the caller's again when it returns. After an error the one for the result is
// undefined, and one that was only sent is unchanged.
func (c *Comm) Barrier(ctx context.Context) error {
	return c.run(ctx, &coll.Call{Kind: coll.Barrier, Name: "Barrier"})
}

// Ibarrier begins a Barrier.
func (c *Comm) Ibarrier() Request { return c.start(&coll.Call{Kind: coll.Barrier, Name: "Ibarrier"}) }

// Bcast copies the root's b to every other rank's, which has the same size.
func (c *Comm) Bcast(ctx context.Context, b Buffer, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Bcast, Name: "Bcast", Recv: b.b, Root: root})
}

// Ibcast begins a Bcast.
func (c *Comm) Ibcast(b Buffer, root int) Request {
	return c.start(&coll.Call{Kind: coll.Bcast, Name: "Ibcast", Recv: b.b, Root: root})
}
