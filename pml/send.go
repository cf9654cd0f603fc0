package pml

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

func (c *Context) checkRank(role string, rank int) error {
	if rank >= len(c.members) || rank < 0 && rank != p2p.ProcNull {
		return fault.Invalid("%s rank %d is not between 0 and %d", role, rank, len(c.members)-1)
	}
	return nil
}

func checkTag(tag int) error {
	if tag < 0 || tag > p2p.MaxTag {
		return fault.Invalid("tag %d is not between 0 and %d", tag, p2p.MaxTag)
	}
	return nil
}

// checkSend reports a bad argument of a send.
func (c *Context) checkSend(b datatype.Buffer, op *p2p.Op) error {
	if err := c.checkRank("destination", op.Rank); err != nil {
		return err
	}
	if err := checkTag(op.Tag); err != nil {
		return err
	}
	return b.Err()
}

// destination returns the peer to send to, or nil if the send is over before it begins.
func (c *Context) destination(b datatype.Buffer, op *p2p.Op) (*peer, error) {
	if uint(op.Rank) >= uint(len(c.members)) || uint(op.Tag) > p2p.MaxTag || b.Err() != nil {
		if err := c.checkSend(b, op); err != nil {
			return nil, err
		}
		return nil, c.Usable()
	}
	if err := c.checkOp(op.Space); err != nil {
		return nil, err
	}
	p := c.e.peer(c.members[op.Rank])
	if p.cause != 0 {
		return nil, c.failureOf(op.Rank)
	}
	return p, nil
}

func (c *Context) envelope(b datatype.Buffer, op *p2p.Op) wire.Envelope {
	meta := op.Meta
	if op.Space == p2p.User && meta == 0 {
		meta = uint32(b.ElementSize())
	}
	return wire.Envelope{Context: c.id, Source: uint32(c.rank), Tag: uint32(op.Tag), Meta: meta, Space: uint8(op.Space)}
}

func (p *peer) hasCredit(size int) bool {
	return size <= p.eagerLimit && p.stream.Credit.Covers(size)
}

// canStream reports a message above the eager limit that is still best sent eagerly, because the receiver will
// copy it out of the ring while it is copied in. That needs a blocking send, an idle link and a free core.
// Otherwise the message would wait in the ring or the outbox, and be copied once more.
func (p *peer) canStream(size int, op *p2p.Op) bool {
	return size <= p.streamLimit && p.stream.Credit.Covers(size) && p.isExpress() && !p.e.idle.Oversubscribed() &&
		op.Attended && op.Space == p2p.User && op.Listener == nil
}

// flatten returns n bytes of a buffer's data, which fit a frame.
func (e *Engine) flatten(b datatype.Buffer, offset, n int) []byte {
	if data, ok := b.Contiguous(); ok {
		return data[offset:][:n]
	}
	data := e.pools.bounce(n)
	b.Pack(data, offset)
	return data
}

func eagerProtocol(size int) cost.Protocol {
	if size <= wire.MaxHead-wire.EnvelopeSize {
		return cost.Inline
	}
	return cost.Eager
}

// sendEager puts a message in the stream, and reports whether it has left the process too.
func (c *Context) sendEager(p *peer, b datatype.Buffer, op *p2p.Op) bool {
	e := c.e
	p.stream.Credit.Spend(b.Size())
	e.counters.sent[eagerProtocol(b.Size())].count(b.Size())
	envelope := c.envelope(b, op)
	data := p.sendFragments(&envelope, b)
	envelope.Encode(&e.envelopeHead, wire.KindEager)
	if p.sendExpress(e.envelopeHead[:], data) {
		return true
	}
	p.stream.Push(e.envelopeHead[:], data)
	if op.Attended {
		p.markDirty()
	} else {
		p.coalesce()
	}
	return false
}

// Send is Isend and Finish. A message that fits the ring needs no request. b is the caller's again
// when it returns, and a destination that fails first gives ErrProcFailed.
func (c *Context) Send(ctx context.Context, b datatype.Buffer, op *p2p.Op) error {
	if b.OnDevice() {
		return c.sendStaged(ctx, b, op)
	}
	p, err := c.destination(b, op)
	if p != nil {
		err = ctx.Err()
		if err == nil && !op.Synchronous && p.takesEagerly(b) {
			left := c.sendEager(p, b, op)
			if left {
				if c.e.cfg.Trace != nil {
					c.traceSent(op, b.Size(), "")
				}
				return nil
			}
			r := c.newRequest(op)
			if c.e.cfg.Trace != nil {
				r.traceQueued(b.Size())
			}
			r.awaitFlush(p)
			_, err = r.handle().Finish(ctx)
			return err
		}
	}
	_, err = c.newRequest(op).beginSend(p, err, b).Finish(ctx)
	return err
}

// Isend begins a send. Every error, of its arguments too, is the request's result.
func (c *Context) Isend(b datatype.Buffer, op *p2p.Op) Request {
	if b.OnDevice() {
		s, err := c.e.stage(b)
		return c.beginStaged(s, err, b, op)
	}
	if op.Space == p2p.Collective && b.Size() > wire.MaxPayload && c.e.idle.Oversubscribed() {
		c.readBeforePushing(op.Rank)
	}
	p, err := c.destination(b, op)
	return c.newRequest(op).beginSend(p, err, b)
}

func (r *request) beginSend(p *peer, err error, b datatype.Buffer) Request {
	r.tracePosted("send")
	r.isSend = true
	h := r.handle()
	if p == nil || err != nil {
		r.finish(err)
		return h
	}
	r.status = p2p.Status{Source: r.c.rank, Tag: r.Tag, Count: elements(b.Size(), b.ElementSize()), Bytes: b.Size()}
	if p.rails.EverConnected() {
		r.startSend(p, b)
		return h
	}
	r.buffer = b
	r.setState(connecting)
	p.whenConnected(func() {
		if !h.spent() && h.r.state == connecting {
			h.r.startSend(p, h.r.buffer)
		}
	})
	return h
}

// elements avoids a division for the commonest sizes.
func elements(bytes, size int) int {
	switch size {
	case 1:
		return bytes
	case 8:
		return bytes >> 3
	}
	return bytes / size
}

func (r *request) startSend(p *peer, b datatype.Buffer) {
	if r.Space == p2p.Collective && p.isUnheard() {
		r.sendOnceHeard(p, b)
		return
	}
	if r.Synchronous || r.staging != nil || !p.hasCredit(b.Size()) && !p.canStream(b.Size(), &r.Op) && !p.overdraws(b.Size(), &r.Op) ||
		r.Space == p2p.Collective && p.diverts(b.Size()) {
		r.buffer = b
		r.sendRTS(p)
		return
	}
	r.traceStep("protocol", eagerProtocol(b.Size()), nil)
	if r.c.sendEager(p, b, &r.Op) {
		r.finish(nil)
	} else {
		r.awaitFlush(p)
	}
}

func (r *request) awaitFlush(p *peer) {
	r.setState(flushing)
	p.unflushed.Push(unflushedSend{r.handle(), p.stream.Posted()})
}

func (p *peer) takesEagerly(b datatype.Buffer) bool {
	return p.rails.EverConnected() && p.hasCredit(b.Size())
}
