package pml

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/match"
)

// The express paths are the commonest cases of small messages in shared memory, each written out as one
// function: at this size the calls of the general paths cost as much as their work. An express path does
// just what the general one would, or else changes nothing and reports false.

func (c *Context) isOpen() bool { return !c.revoked && !c.freed && !c.e.closing }

// SendExpress is the fast path of a small Send in the User space. If it reports false it has done nothing, and the
// caller uses Send or Isend.
func (c *Context) SendExpress(b datatype.Buffer, rank, tag int) bool {
	data, plain := b.Plain()
	if !plain || uint(rank) >= uint(len(c.members)) || uint(tag) > p2p.MaxTag || !c.isOpen() {
		return false
	}
	e := c.e
	p := e.known(c.members[rank])
	if p == nil || !p.isExpress() || len(data) > wire.MaxPayload || !p.hasCredit(len(data)) {
		return false
	}
	wire.EncodeEager(&e.envelopeHead, c.id, uint32(c.rank), uint32(tag), uint32(b.ElementSize()))
	if !p.rails.Primary.link.Send(e.envelopeHead[:], data) {
		return false
	}
	p.stream.Bypass()
	p.stream.Credit.Spend(len(data))
	p.rails.Primary.traffic.countSent(wire.EnvelopeSize + len(data))
	e.counters.sent[eagerProtocol(len(data))].count(len(data))
	if e.cfg.Trace != nil {
		c.traceExpressSend(rank, tag, len(data))
	}
	return true
}

// Sent returns a completed request for the message that SendExpress has just taken.
func (c *Context) Sent(b datatype.Buffer, tag int) Request {
	r := c.e.pools.requests.get()
	if r.e == nil {
		r.e = c.e
	}
	r.c = c
	if call := c.e.expressCall; call != nil {
		*call = "Isend"
	}
	r.status = p2p.Status{Source: c.rank, Tag: tag, Count: elements(b.Size(), b.ElementSize()), Bytes: b.Size()}
	return r.handle()
}

// IrecvExpress is the fast path of an Irecv in the User space, from one rank, while no message is unexpected. If
// it reports false it has done nothing, and the caller uses Irecv.
func (c *Context) IrecvExpress(name string, b datatype.Buffer, rank, tag int) (Request, bool) {
	if _, plain := b.Plain(); !plain || uint(rank) >= uint(len(c.members)) || uint(tag) > p2p.MaxTag ||
		!c.isOpen() || len(c.failures) > 0 && c.Failed(rank) || c.unexpected[p2p.User].Len() > 0 {
		return Request{}, false
	}
	r := c.e.pools.requests.get()
	if r.e == nil {
		r.e = c.e
	}
	r.c, r.buffer, r.status, r.postedAt = c, b, p2p.Status{}, c.stamp()
	r.Name, r.Rank, r.Tag, r.Space, r.Prefer = name, rank, tag, p2p.User, 0
	r.setState(posted)
	c.posted[p2p.User].Push(&r.entry, match.Key{Source: int32(rank), Tag: int32(tag)}, r)
	if c.e.cfg.Trace != nil {
		r.traceExpressPosted()
	}
	return r.handle(), true
}

// deliverExpress takes an eager frame of the User space whose receive names it exactly.
func (p *peer) deliverExpress(head, payload []byte) bool {
	c := p.e.recent
	context, source, tag, ok := wire.DecodeEager(head)
	if !ok || p.partial.begun() || c == nil || c.id != context || c.matches.all.Len() > 0 {
		return false
	}
	r := c.posted[p2p.User].First()
	if r != nil && r.Tag != int(tag) && source|tag <= p2p.MaxTag {
		r = c.posted[p2p.User].Find(match.Key{Source: int32(source), Tag: int32(tag)})
	}
	if r == nil || r.Rank != int(source) || r.Tag != int(tag) || r.Listener != nil || r.bufferless != nil || !c.isRank(source, p) {
		return false
	}
	memory, plain := r.buffer.Plain()
	if !plain || len(memory) != len(payload) {
		return false
	}
	r.entry.Remove()
	datatype.CopySmall(memory, payload)
	r.status = p2p.Status{Source: r.Rank, Tag: r.Tag, Count: elements(len(payload), r.buffer.ElementSize()), Bytes: len(payload)}
	p.e.counters.received[eagerProtocol(len(payload))].count(len(payload))
	if r.span != nil {
		r.traceExpressDelivery()
	}
	r.finish(nil)
	p.returnCredit(len(payload))
	return true
}

// FinishExpress is the fast path of Finish, for a request that has succeeded and a caller that needs no status. If
// it reports false it has done nothing.
func (h Request) FinishExpress() bool {
	r := h.r
	if r.gen != h.gen || r.state != finished || r.err != nil {
		return false
	}
	r.spend()
	return true
}
