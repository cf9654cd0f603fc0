package ft

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// Probe waits for a message that matches, and describes it without receiving it. After a failure
// it gives [ErrProcFailed] where Recv would.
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
	const op = "Mprobe"
	if err := c.enter(ctx, op); err != nil {
		return nil, err
	}
	m, err := c.c.Mprobe(ctx, &p2p.Op{Name: op, Rank: src, Tag: tag})
	if err != nil {
		return nil, c.leave(op, err)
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

// Recv receives the message, once. After the context's error, or a buffer that is refused, the message
// is left to another Recv. It fails with [ErrProcFailed] if the sender dies first, and with [ErrCanceled] if
// the sender's own context has ended and its Send has reported that the message was not sent.
func (m *Message) Recv(ctx context.Context, b Buffer) (Status, error) {
	const op = "Message.Recv"
	if m == nil {
		return Status{}, newError(op, noRank, fault.Invalid("the message is nil"))
	}
	if err := m.c.enter(ctx, op); err != nil {
		return Status{}, err
	}
	held, release, err := m.c.e.Control().Hold(b.b)
	defer release()
	err = cmp.Or(err, held.WriteErr())
	if m.received {
		err = fault.Invalid("the message has been received")
	}
	if err != nil {
		return Status{}, m.c.leave(op, err)
	}
	m.received = true
	if m.m == nil {
		return m.status, m.c.leave(op, nil)
	}
	status, err := m.m.Receive(held, &p2p.Op{Name: op}).Finish(ctx)
	if err != nil && errors.Is(err, ctx.Err()) {
		m.received = false
	}
	return Status(status), m.c.leave(op, err)
}
