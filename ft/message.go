package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// Ranks and tags with a special meaning. Other tags run from 0 to 2^31-1.
const (
	// AnySource and AnyTag are the wildcards of receives and probes.
	AnySource = p2p.AnySource
	AnyTag    = p2p.AnyTag
	// ProcNull is a rank with which every operation succeeds at once and moves nothing.
	ProcNull = p2p.ProcNull
)

// A Status describes a message. Count is in the receiver's elements, or the sender's after a probe.
type Status struct{ Source, Tag, Count, Bytes int }

// Send returns when b may be used again, which may be before or after a receive has matched. If ctx
// ends it returns within about 100 ms, whatever dst does: nil if the message will arrive whole, and the
// context's error if it will never be received.
//
// It fails with [ErrProcFailed] if dst is known to have failed, or fails while it is still needed.
// Success does not show that dst lived to receive the message.
func (c *Comm) Send(ctx context.Context, b Buffer, dst, tag int) error {
	if err := c.enter(ctx, "Send"); err != nil {
		return err
	}
	if ctx.Err() == nil && c.c.SendExpress(b.b, dst, tag) {
		c.e.Unlock()
		return nil
	}
	return c.leave("Send", c.c.Send(ctx, b.b, &p2p.Op{Name: "Send", Rank: dst, Tag: tag, Attended: true}))
}

// Ssend is a Send that returns only once a receive has matched the message.
func (c *Comm) Ssend(ctx context.Context, b Buffer, dst, tag int) error {
	return c.send(ctx, b, &p2p.Op{Name: "Ssend", Rank: dst, Tag: tag, Attended: true, Synchronous: true})
}

func (c *Comm) send(ctx context.Context, b Buffer, op *p2p.Op) error {
	if err := c.enter(ctx, op.Name); err != nil {
		return err
	}
	return c.leave(op.Name, c.c.Send(ctx, b.b, op))
}

// Bsend copies the message and returns. It fails with [ErrNoBuffer] if the copies that wait for
// their receives would pass 64 MiB.
func (c *Comm) Bsend(b Buffer, dst, tag int) error {
	if err := c.enter(context.Background(), "Bsend"); err != nil {
		return err
	}
	return c.leave("Bsend", c.c.Bsend(b.b, &p2p.Op{Name: "Bsend", Rank: dst, Tag: tag}))
}

// Recv receives the first message that matches. A longer one than b is [ErrTruncated], and one that
// ends in the middle of an element is [ErrInvalid]. With AnySource it fails with [ErrProcFailed] while
// a failure is unacknowledged.
//
// If ctx ends it returns within about 100 ms, unless src is frozen inside a direct write to b: nil if a
// message came, and the context's error if none was consumed. A message that was under way keeps its place
// for the next receive. A part of it may be left in b, as may a part of one that its sender took back.
//
// Once src has failed, its messages that had arrived whole are still received, until a call has reported
// the failure. After that, or without one, the error is [ErrProcFailed]. b may then hold a part of a
// message, but is never written after Recv has returned.
func (c *Comm) Recv(ctx context.Context, b Buffer, src, tag int) (Status, error) {
	if err := c.enter(ctx, "Recv"); err != nil {
		return Status{}, err
	}
	r, ok := c.c.IrecvExpress("Recv", b.b, src, tag)
	if !ok {
		r = c.c.Irecv(b.b, &p2p.Op{Name: "Recv", Rank: src, Tag: tag})
	}
	status, err := r.Finish(ctx)
	return Status(status), c.leave("Recv", err)
}

// Sendrecv is a Send and a Recv at once, whose buffers must not overlap. It returns when both have ended,
// so a dead dst does not cut the receive short. After an error either half may have happened.
func (c *Comm) Sendrecv(ctx context.Context, send Buffer, dst, sendTag int, recv Buffer, src, recvTag int) (Status, error) {
	const name = "Sendrecv"
	if err := c.enter(ctx, name); err != nil {
		return Status{}, err
	}
	status, err := c.c.Sendrecv(ctx,
		send.b, &p2p.Op{Name: name, Rank: dst, Tag: sendTag, Attended: true},
		recv.b, &p2p.Op{Name: name, Rank: src, Tag: recvTag})
	return Status(status), c.leave(name, err)
}

// Isend begins a Send. Its errors, bad arguments too, are the request's result. b must not change
// until the request is spent.
func (c *Comm) Isend(b Buffer, dst, tag int) Request {
	if !c.valid() {
		return orphanRequest("Isend")
	}
	var r pml.Request
	c.e.Lock()
	if c.c.SendExpress(b.b, dst, tag) {
		r = c.c.Sent(b.b, tag)
	} else {
		r = c.c.Isend(b.b, &p2p.Op{Name: "Isend", Rank: dst, Tag: tag})
	}
	c.e.Unlock()
	return Request{r: r}
}

// Issend begins an Ssend.
func (c *Comm) Issend(b Buffer, dst, tag int) Request {
	if !c.valid() {
		return orphanRequest("Issend")
	}
	c.e.Lock()
	r := c.c.Isend(b.b, &p2p.Op{Name: "Issend", Rank: dst, Tag: tag, Synchronous: true})
	c.e.Unlock()
	return Request{r: r}
}

// Irecv begins a Recv. With AnySource, waiting for it gives [ErrProcFailedPending] while a failure
// is unacknowledged, and it stays posted. b is the request's until that is spent.
func (c *Comm) Irecv(b Buffer, src, tag int) Request {
	if !c.valid() {
		return orphanRequest("Irecv")
	}
	c.e.Lock()
	r, ok := c.c.IrecvExpress("Irecv", b.b, src, tag)
	if !ok {
		r = c.c.Irecv(b.b, &p2p.Op{Name: "Irecv", Rank: src, Tag: tag})
	}
	c.e.Unlock()
	return Request{r: r}
}
