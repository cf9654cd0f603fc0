package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/coll"
	"github.com/muster-ft/muster/internal/datatype"
)

// An Op is a reduction. Arrays are reduced number by number.
type Op struct{ op datatype.Op }

// The built-in reductions. Sum and Prod take any numbers, Min and Max any but complex ones, and the
// bitwise ones integers.
var (
	Sum    = Op{datatype.Sum}
	Prod   = Op{datatype.Prod}
	Min    = Op{datatype.Min}
	Max    = Op{datatype.Max}
	BitAnd = Op{datatype.BitAnd}
	BitOr  = Op{datatype.BitOr}
	BitXor = Op{datatype.BitXor}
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
	_, err := c.c.Collective(call).Finish(ctx)
	return c.leave(call.Name, err)
}

func (c *Comm) start(call *coll.Call) Request {
	if !c.valid() {
		return orphanRequest(call.Name)
	}
	c.e.Lock()
	defer c.e.Unlock()
	return Request{r: c.c.Collective(call)}
}

// Barrier returns once every rank has called it.
//
// What follows holds for every collective. It fails with [ErrProcFailed] once any rank of the
// communicator is known to have failed, so it may succeed at some ranks and fail at others; success
// always means the full result. A rank that passes a bad argument, whose ctx ends, or that finds
// the others in a different collective revokes the communicator, so that nobody waits for it.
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

// Reduce combines the ranks' send buffers, element by element, into the root's recv, which has the
// same type and length and may be the same buffer. The other ranks' recv is ignored.
func (c *Comm) Reduce(ctx context.Context, send, recv Buffer, op Op, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Reduce, Name: "Reduce", Send: send.b, Recv: recv.b, Op: op.op, Root: root})
}

// Ireduce begins a Reduce.
func (c *Comm) Ireduce(send, recv Buffer, op Op, root int) Request {
	return c.start(&coll.Call{Kind: coll.Reduce, Name: "Ireduce", Send: send.b, Recv: recv.b, Op: op.op, Root: root})
}

// Allreduce is a Reduce to every rank. It gives the same bits at each, and on every run.
func (c *Comm) Allreduce(ctx context.Context, send, recv Buffer, op Op) error {
	return c.run(ctx, &coll.Call{Kind: coll.Allreduce, Name: "Allreduce", Send: send.b, Recv: recv.b, Op: op.op})
}

// Iallreduce begins an Allreduce.
func (c *Comm) Iallreduce(send, recv Buffer, op Op) Request {
	return c.start(&coll.Call{Kind: coll.Allreduce, Name: "Iallreduce", Send: send.b, Recv: recv.b, Op: op.op})
}

// Gather puts the ranks' send buffers, which have one size, side by side in the root's recv, which
// they fill exactly. The root's send may be its own part of recv. The other ranks' recv is ignored.
func (c *Comm) Gather(ctx context.Context, send, recv Buffer, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Gather, Name: "Gather", Send: send.b, Recv: recv.b, Root: root})
}

// Igather begins a Gather.
func (c *Comm) Igather(send, recv Buffer, root int) Request {
	return c.start(&coll.Call{Kind: coll.Gather, Name: "Igather", Send: send.b, Recv: recv.b, Root: root})
}

// Gatherv is a Gather of counts[r] elements from each rank r. Only the root's counts are used, and
// its recv may be longer than their sum.
func (c *Comm) Gatherv(ctx context.Context, send, recv Buffer, counts []int, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Gatherv, Name: "Gatherv", Send: send.b, Recv: recv.b, Counts: counts, Root: root})
}

// Igatherv begins a Gatherv.
func (c *Comm) Igatherv(send, recv Buffer, counts []int, root int) Request {
	return c.start(&coll.Call{Kind: coll.Gatherv, Name: "Igatherv", Send: send.b, Recv: recv.b, Counts: counts, Root: root})
}

// Allgather is a Gather to every rank.
func (c *Comm) Allgather(ctx context.Context, send, recv Buffer) error {
	return c.run(ctx, &coll.Call{Kind: coll.Allgather, Name: "Allgather", Send: send.b, Recv: recv.b})
}

// Iallgather begins an Allgather.
func (c *Comm) Iallgather(send, recv Buffer) Request {
	return c.start(&coll.Call{Kind: coll.Allgather, Name: "Iallgather", Send: send.b, Recv: recv.b})
}

// Allgatherv is a Gatherv to every rank. All pass the same counts.
func (c *Comm) Allgatherv(ctx context.Context, send, recv Buffer, counts []int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Allgatherv, Name: "Allgatherv", Send: send.b, Recv: recv.b, Counts: counts})
}

// Iallgatherv begins an Allgatherv.
func (c *Comm) Iallgatherv(send, recv Buffer, counts []int) Request {
	return c.start(&coll.Call{Kind: coll.Allgatherv, Name: "Iallgatherv", Send: send.b, Recv: recv.b, Counts: counts})
}
