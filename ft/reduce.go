package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/mpi/coll"
)

// Reduce combines the ranks' send buffers, element by element, into the root's recv, which has the
// same type and length and may be the same buffer. The other ranks' recv is ignored.
func (c *Comm) Reduce(ctx context.Context, send, recv Buffer, op Op, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Reduce, Name: "Reduce", Send: send.b, Recv: recv.b, Op: op.op, Root: root})
}

// Ireduce begins a Reduce.
func (c *Comm) Ireduce(send, recv Buffer, op Op, root int) Request {
	return c.start(&coll.Call{Kind: coll.Reduce, Name: "Ireduce", Send: send.b, Recv: recv.b, Op: op.op, Root: root})
}

// Allreduce is a Reduce to every rank. It gives the same bits at each, and on every run with the same ranks on the
// same hosts. The order in which operands are combined depends on the buffer's size, so a floating-point element
// may round differently as part of a larger or smaller buffer, or after a shrink. A sum of [ExactSum] values
// depends on none of that.
func (c *Comm) Allreduce(ctx context.Context, send, recv Buffer, op Op) error {
	return c.run(ctx, &coll.Call{Kind: coll.Allreduce, Name: "Allreduce", Send: send.b, Recv: recv.b, Op: op.op})
}

// Iallreduce begins an Allreduce.
func (c *Comm) Iallreduce(send, recv Buffer, op Op) Request {
	return c.start(&coll.Call{Kind: coll.Allreduce, Name: "Iallreduce", Send: send.b, Recv: recv.b, Op: op.op})
}

// ReduceScatter is a Reduce whose result is shared out: rank r gets the next counts[r] elements, at
// the start of its recv. All ranks pass the same counts. recv may be send, or this rank's part of it.
func (c *Comm) ReduceScatter(ctx context.Context, send, recv Buffer, counts []int, op Op) error {
	return c.run(ctx, &coll.Call{Kind: coll.ReduceScatter, Name: "ReduceScatter", Send: send.b, Recv: recv.b, SendCounts: counts, Op: op.op})
}

// IreduceScatter begins a ReduceScatter.
func (c *Comm) IreduceScatter(send, recv Buffer, counts []int, op Op) Request {
	return c.start(&coll.Call{Kind: coll.ReduceScatter, Name: "IreduceScatter", Send: send.b, Recv: recv.b, SendCounts: counts, Op: op.op})
}

// Scan gives each rank the reduction of the ranks up to and including itself. recv may be send.
func (c *Comm) Scan(ctx context.Context, send, recv Buffer, op Op) error {
	return c.run(ctx, &coll.Call{Kind: coll.Scan, Name: "Scan", Send: send.b, Recv: recv.b, Op: op.op})
}

// Iscan begins a Scan.
func (c *Comm) Iscan(send, recv Buffer, op Op) Request {
	return c.start(&coll.Call{Kind: coll.Scan, Name: "Iscan", Send: send.b, Recv: recv.b, Op: op.op})
}

// Exscan is a Scan that leaves out each rank's own buffer. Rank 0's recv is not touched.
func (c *Comm) Exscan(ctx context.Context, send, recv Buffer, op Op) error {
	return c.run(ctx, &coll.Call{Kind: coll.Exscan, Name: "Exscan", Send: send.b, Recv: recv.b, Op: op.op})
}

// Iexscan begins an Exscan.
func (c *Comm) Iexscan(send, recv Buffer, op Op) Request {
	return c.start(&coll.Call{Kind: coll.Exscan, Name: "Iexscan", Send: send.b, Recv: recv.b, Op: op.op})
}
