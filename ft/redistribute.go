package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/coll"
)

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
//
// The blocks of every collective with counts follow each other in the buffer. To give them displacements,
// pass Indexed(s, displacements, counts), which costs no copy.
func (c *Comm) Gatherv(ctx context.Context, send, recv Buffer, counts []int, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Gatherv, Name: "Gatherv", Send: send.b, Recv: recv.b, RecvCounts: counts, Root: root})
}

// Igatherv begins a Gatherv.
func (c *Comm) Igatherv(send, recv Buffer, counts []int, root int) Request {
	return c.start(&coll.Call{Kind: coll.Gatherv, Name: "Igatherv", Send: send.b, Recv: recv.b, RecvCounts: counts, Root: root})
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
	return c.run(ctx, &coll.Call{Kind: coll.Allgatherv, Name: "Allgatherv", Send: send.b, Recv: recv.b, RecvCounts: counts})
}

// Iallgatherv begins an Allgatherv.
func (c *Comm) Iallgatherv(send, recv Buffer, counts []int) Request {
	return c.start(&coll.Call{Kind: coll.Allgatherv, Name: "Iallgatherv", Send: send.b, Recv: recv.b, RecvCounts: counts})
}

// Scatter is the reverse of Gather: each rank gets its part of the root's send, which their recv
// buffers fill exactly. The root's recv may be its own part of send. The other ranks' send is ignored.
func (c *Comm) Scatter(ctx context.Context, send, recv Buffer, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Scatter, Name: "Scatter", Send: send.b, Recv: recv.b, Root: root})
}

// Iscatter begins a Scatter.
func (c *Comm) Iscatter(send, recv Buffer, root int) Request {
	return c.start(&coll.Call{Kind: coll.Scatter, Name: "Iscatter", Send: send.b, Recv: recv.b, Root: root})
}

// Scatterv is a Scatter of counts[r] elements to each rank r, whose recv has that length. Only the
// root's counts are used, and its send may be longer than their sum.
func (c *Comm) Scatterv(ctx context.Context, send Buffer, counts []int, recv Buffer, root int) error {
	return c.run(ctx, &coll.Call{Kind: coll.Scatterv, Name: "Scatterv", Send: send.b, SendCounts: counts, Recv: recv.b, Root: root})
}

// Iscatterv begins a Scatterv.
func (c *Comm) Iscatterv(send Buffer, counts []int, recv Buffer, root int) Request {
	return c.start(&coll.Call{Kind: coll.Scatterv, Name: "Iscatterv", Send: send.b, SendCounts: counts, Recv: recv.b, Root: root})
}

// Alltoall cuts send into one equal part for each rank, and fills recv with the parts meant for this
// one, in rank order. The buffers must not overlap.
func (c *Comm) Alltoall(ctx context.Context, send, recv Buffer) error {
	return c.run(ctx, &coll.Call{Kind: coll.Alltoall, Name: "Alltoall", Send: send.b, Recv: recv.b})
}

// Ialltoall begins an Alltoall.
func (c *Comm) Ialltoall(send, recv Buffer) Request {
	return c.start(&coll.Call{Kind: coll.Alltoall, Name: "Ialltoall", Send: send.b, Recv: recv.b})
}

// Alltoallv is an Alltoall that sends sendCounts[r] elements to each rank r, and receives exactly
// recvCounts[r] from it. The buffers may be longer than the sums.
func (c *Comm) Alltoallv(ctx context.Context, send Buffer, sendCounts []int, recv Buffer, recvCounts []int) error {
	return c.run(ctx, &coll.Call{
		Kind: coll.Alltoallv, Name: "Alltoallv", Send: send.b, SendCounts: sendCounts, Recv: recv.b, RecvCounts: recvCounts,
	})
}

// Ialltoallv begins an Alltoallv.
func (c *Comm) Ialltoallv(send Buffer, sendCounts []int, recv Buffer, recvCounts []int) Request {
	return c.start(&coll.Call{
		Kind: coll.Alltoallv, Name: "Ialltoallv", Send: send.b, SendCounts: sendCounts, Recv: recv.b, RecvCounts: recvCounts,
	})
}

// Alltoallw sends send[r] to each rank r, and fills recv[r] from it. The buffers may have any types and layouts, and
// lie anywhere in host memory; only their sizes in bytes are compared. No recv may share memory with another, which is
// not checked, or with a send.
func (c *Comm) Alltoallw(ctx context.Context, send, recv []Buffer) error {
	return c.run(ctx, alltoallw("Alltoallw", send, recv))
}

// Ialltoallw begins an Alltoallw. It keeps neither list.
func (c *Comm) Ialltoallw(send, recv []Buffer) Request {
	return c.start(alltoallw("Ialltoallw", send, recv))
}

func alltoallw(name string, send, recv []Buffer) *coll.Call {
	call := &coll.Call{Kind: coll.Alltoallw, Name: name}
	call.Send, call.SendCounts = join(send)
	call.Recv, call.RecvCounts = join(recv)
	return call
}

// join returns the buffers as one, and how many of its elements each has.
func join(buffers []Buffer) (whole datatype.Buffer, counts []int) {
	parts, counts := make([]datatype.Buffer, len(buffers)), make([]int, len(buffers))
	for i, b := range buffers {
		parts[i] = b.b
	}
	whole = datatype.Concat(parts...)
	for i, part := range parts {
		counts[i] = part.Size() / whole.ElementSize()
	}
	return whole, counts
}
