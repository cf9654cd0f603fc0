package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/internal/p2p"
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

// Send returns when b may be used again, which may be before or after a receive has matched. If
// ctx ends, it returns nil if the message went through, and the context's error if none of it did.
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
// ends in the middle of an element is [ErrInvalid]. If ctx ends, Recv returns nil if a message came,
// and the context's error if none was consumed. With AnySource it fails with [ErrProcFailed] while
// a failure is unacknowledged.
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

// Sendrecv sends and receives at once. After an error either half may have happened.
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

// Isend begins a Send. Its errors, bad arguments too, are the request's result.
func (c *Comm) Isend(b Buffer, dst, tag int) Request {
	if !c.valid() {
		return orphanRequest("Isend")
	}
	var r pml.Request
	if c.e.Lock(); c.c.SendExpress(b.b, dst, tag) {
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
// is unacknowledged, and it stays posted.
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

// Probe waits for a message that matches, and describes it without receiving it.
func (c *Comm) Probe(ctx context.Context, src, tag int) (Status, error) {
	status, _, err := c.probe(ctx, "Probe", src, tag, true)
	return status, err
}

// Iprobe is a Probe that reports false if there is no message yet.
func (c *Comm) Iprobe(src, tag int) (Status, bool, error) {
	return c.probe(context.Background(), "Iprobe", src, tag, false)
}

func (c *Comm) probe(ctx context.Context, op string, src, tag int, block bool) (status Status, found bool, err error) {
	if err := c.enter(ctx, op); err != nil {
		return Status{}, false, err
	}
	m, found, err := c.c.Probe(ctx, src, tag, block)
	if found {
		status = Status(m.Status())
	}
	return status, found, c.leave(op, err)
}

// A Message has been claimed by Mprobe. Only its Recv can receive it.
type Message struct {
	c        *Comm
	m        *pml.Message // nil for ProcNull
	status   Status
	received bool
}

// Mprobe is a Probe that takes the message out of matching, so that no other goroutine gets it.
func (c *Comm) Mprobe(ctx context.Context, src, tag int) (*Message, error) {
	return c.claim(ctx, "Mprobe", src, tag)
}

func (c *Comm) claim(ctx context.Context, op string, src, tag int) (*Message, error) {
	if err := c.enter(ctx, op); err != nil {
		return nil, err
	}
	m, _, err := c.c.Probe(ctx, src, tag, true)
	if err != nil {
		return nil, c.leave(op, err)
	}
	if m != nil {
		m.Claim()
	}
	return &Message{c: c, m: m, status: Status(m.Status())}, c.leave(op, nil)
}

// Status describes the message.
func (m *Message) Status() Status {
	if m == nil {
		return Status{}
	}
	return m.status
}

// Recv receives the message, once. It has matched already, so the end of ctx does not stop it; the
// death of its sender may. A buffer that is refused leaves the message to another Recv.
func (m *Message) Recv(ctx context.Context, b Buffer) (Status, error) {
	return m.receive(ctx, "Message.Recv", b)
}

func (m *Message) receive(ctx context.Context, op string, b Buffer) (Status, error) {
	if m == nil {
		return Status{}, newError(op, noRank, fault.Invalid("the message is nil"))
	}
	if err := m.c.enter(ctx, op); err != nil {
		return Status{}, err
	}
	err := b.b.WriteErr()
	if m.received {
		err = fault.Invalid("the message has been received")
	}
	if err != nil {
		return Status{}, m.c.leave(op, err)
	}
	if m.received = true; m.m == nil {
		return m.status, m.c.leave(op, nil)
	}
	status, err := m.m.Receive(b.b, &p2p.Op{Name: op}).Finish(ctx)
	return Status(status), m.c.leave(op, err)
}

// Handle has fn take the active messages with this id, which runs from 0 to 2^31-1 and can have one
// handler. Messages wait for their handler, and run in each sender's order, on one goroutine per
// communicator, until it is revoked, freed or closed. fn may call the library. Its slices last until
// it returns.
func (c *Comm) Handle(id int, fn func(src int, header, data []byte)) error {
	if err := c.enter(context.Background(), "Handle"); err != nil {
		return err
	}
	return c.leave("Handle", c.c.Handle(id, fn))
}

// SendActive is a Send to a handler, for which no receive is posted. It carries less than 2 GiB.
// While a handler of this communicator runs here, it copies up to 64 MiB of messages in place of
// waiting for their target, so that handlers can answer each other.
func (c *Comm) SendActive(ctx context.Context, dst, id int, header []byte, data Buffer) error {
	if err := c.enter(ctx, "SendActive"); err != nil {
		return err
	}
	return c.leave("SendActive", c.c.SendActive(ctx, dst, id, header, data.b))
}
