package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/internal/p2p"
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
