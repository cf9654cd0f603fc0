package pml

import (
	"context"
	"fmt"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/match"
	"github.com/muster-ft/muster/pml/internal/rndv"
)

func key(rank, tag int) match.Key {
	return match.Key{Source: int32(rank), Tag: int32(max(tag, match.Any))}
}

// checkReceive reports a bad argument of a receive.
func (c *Context) checkReceive(b datatype.Buffer, op *p2p.Op) error {
	if op.Rank != p2p.AnySource {
		if err := c.checkRank("source", op.Rank); err != nil {
			return err
		}
	}
	if op.Tag != p2p.AnyTag {
		if err := checkTag(op.Tag); err != nil {
			return err
		}
	}
	return b.WriteErr()
}

var nullStatus = p2p.Status{Source: p2p.ProcNull, Tag: p2p.AnyTag}

// Irecv begins a receive. Every error, of its arguments too, is the request's result.
func (c *Context) Irecv(b datatype.Buffer, op *p2p.Op) Request {
	r := c.newRequest(op)
	r.tracePosted("receive")
	return r.post(b)
}

func (r *request) post(b datatype.Buffer) Request {
	c, op, h := r.c, &r.Op, r.handle()
	err := c.checkReceive(b, op)
	if err == nil && b.OnDevice() {
		err = r.stageReceive(b)
	}
	if err == nil && op.Rank == p2p.ProcNull {
		r.status = nullStatus
		r.finish(c.Usable())
		return h
	}
	if err == nil {
		err = c.checkOp(op.Space)
	}
	if err != nil {
		r.finish(err)
		return h
	}
	r.buffer, r.postedAt = b, c.stamp()
	if r.matchUnexpected() {
		return h
	}
	r.setState(posted)
	c.posted[op.Space].Push(&r.entry, key(op.Rank, op.Tag), r)
	if op.Listener != nil && r.canNeverMatch() {
		c.e.later(c.e.failUnmatchable)
	}
	return h
}

// matchUnexpected matches a receive with an unexpected message, or fails it. It reports false if it has to be posted.
func (r *request) matchUnexpected() bool {
	c := r.c
	if m := c.unexpected[r.Space].Find(key(r.Rank, r.Tag)); m != nil {
		m.entry.Remove()
		r.take(m)
		return true
	}
	if r.Rank != p2p.AnySource && c.Failed(r.Rank) {
		r.finish(c.failureOf(r.Rank))
		return true
	}
	return false
}

// findReceive finds the context of an envelope, and the receive that it matches, if any.
func (p *peer) findReceive(envelope *wire.Envelope) (*Context, *request, error) {
	c := p.e.contextFor(envelope.Context, p)
	if envelope.Space >= uint8(spaces) || c.members != nil && !c.isRank(envelope.Source, p) {
		return nil, nil, wire.ErrMalformed
	}
	return c, c.posted[envelope.Space].Find(match.Key{Source: int32(envelope.Source), Tag: int32(envelope.Tag)}), nil
}

// takeReceive is findReceive, and also removes the receive from its queue.
func (p *peer) takeReceive(envelope *wire.Envelope) (*Context, *request, error) {
	c, r, err := p.findReceive(envelope)
	if r != nil {
		r.entry.Remove()
	}
	return c, r, err
}

// onEager takes a whole message. If payload is pooled, it is no longer the caller's unless there is an error.
func (p *peer) onEager(head, payload []byte, pooled bool) error {
	var envelope wire.Envelope
	if err := envelope.Decode(head); err != nil {
		return err
	}
	if a := &p.e.awaited; a.from == p && !pooled && a.take(&envelope, payload) {
		return nil
	}
	c, r, err := p.takeReceive(&envelope)
	if err != nil {
		return err
	}
	if r != nil && r.takesAtOnce() && !r.mustWait(envelope.Source) {
		r.deliver(&envelope, payload)
		p.returnCredit(len(payload))
		if pooled {
			p.e.pools.freeBuffer(payload)
		}
		return nil
	}
	m := p.newMessage(c, &envelope, len(payload))
	if pooled {
		m.adopt(payload)
	} else {
		m.hold(payload)
	}
	if r != nil {
		r.take(m)
	} else {
		c.queue(m)
	}
	return nil
}

func (p *peer) onRTS(head, payload []byte) error {
	var offer wire.Offer
	if offer.Decode(head, len(payload)) != nil || p.offers[offer.ID] != nil ||
		offer.Carries == wire.CarriesChunks && offer.Size > maxPush {
		return wire.ErrMalformed
	}
	var region wire.Region
	if offer.Carries == wire.CarriesRegion && wire.DecodeRegion(&region, payload) != nil {
		return wire.ErrMalformed
	}
	c, r, err := p.takeReceive(&offer.Envelope)
	if err != nil {
		return err
	}
	m := p.newMessage(c, &offer.Envelope, offer.Size)
	m.offered, m.senderWaits, m.offer = true, offer.Attended, rndv.Offer{ID: offer.ID, Guard: offer.Guard}
	p.offers[m.offer.ID] = m
	switch offer.Carries {
	case wire.CarriesData:
		m.hold(payload)
	case wire.CarriesRegion:
		m.offer.Exposed, m.region = true, region
	case wire.CarriesChunks:
		m.pushing = stashing
	case wire.CarriesPromise:
		m.offer.AwaitRegion()
	case wire.CarriesStaged:
		m.memory = cost.Staged
	case wire.CarriesShareable:
		m.memory = cost.Shareable
	case wire.CarriesNothing:
	}
	switch {
	case r != nil:
		r.take(m)
	case p.e.departed:
		m.sendFIN(wire.Refused, 0)
		m.release()
	default:
		c.queue(m)
	}
	return nil
}

func (c *Context) queue(m *Message) {
	if space := p2p.Space(m.envelope.Space); space == auditQuery || space == auditReply {
		envelope := m.envelope
		c.e.later(func() { c.onAudit(&envelope) })
		m.release()
		return
	}
	if !c.keeps(m) {
		m.release()
		return
	}
	if c.e.cfg.Trace != nil {
		m.traceUnexpected()
	}
	c.unexpected[m.envelope.Space].Push(&m.entry, m.key(), m)
	c.notifyUnexpected(m)
}

// notifyUnexpected tells probes, the collective audit or the active-message server of an unexpected message.
func (c *Context) notifyUnexpected(m *Message) {
	switch p2p.Space(m.envelope.Space) {
	case p2p.User:
		if c.probes.Len() > 0 {
			c.wakeProbe(m.key())
		}
	case p2p.Collective:
		c.checkCollective(m)
	case p2p.Active:
		c.e.Fire(&c.arrived)
	}
}

func (r *request) deliver(envelope *wire.Envelope, data []byte) { r.finish(r.fill(envelope, data)) }

// fill stores a message that came with its envelope, and returns the receive's error.
func (r *request) fill(envelope *wire.Envelope, data []byte) error {
	n, err := r.matched(envelope, len(data))
	r.traceStep("protocol", eagerProtocol(len(data)), nil)
	if r.staging == nil { // or else upload has stored it
		r.buffer.Unpack(data[:n], 0)
	}
	r.e.counters.received[eagerProtocol(len(data))].count(n)
	return err
}

// isForeign reports a message from a different collective. It must not touch the buffer, which holds live data.
func (r *request) isForeign(envelope *wire.Envelope, size int) bool {
	return r.Space == p2p.Collective && (envelope.Meta != r.Meta || size > r.buffer.Size() || size < r.buffer.Size() && !r.Elastic)
}

// matched fills in the status. It returns how much of the message fits, and the receive's error.
func (r *request) matched(envelope *wire.Envelope, size int) (n int, err error) {
	n = min(size, r.buffer.Size())
	foreign := r.isForeign(envelope, size)
	if foreign {
		n = 0
	}
	element := r.buffer.ElementSize()
	r.Rank, r.Meta = int(envelope.Source), envelope.Meta
	r.status = p2p.Status{Source: r.Rank, Tag: int(envelope.Tag), Count: elements(n, element), Bytes: n}
	if r.span != nil {
		r.traceMatched(size)
	}
	switch {
	case foreign:
		err = p2p.Foreign{Sent: size, Expected: r.buffer.Size()}
	case n < size:
		err = fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d",
			fault.ErrTruncated, r.Rank, size, envelope.Tag, n)
	case r.status.Count*element != n && r.Space != p2p.Collective: // which may cut a layout anywhere
		err = fault.Invalid("rank %d sent %d bytes, which is not a whole number of %v elements", r.Rank, n, r.buffer.Type())
	}
	return n, err
}

// dropMessagesFrom is called when a rank's failure is reported to the application. From then on, what that rank
// sent before it failed is no longer delivered.
func (c *Context) dropMessagesFrom(rank int) {
	// Nothing more can come from it, and the search is long when many requests fail together.
	if c.purged[rank] {
		return
	}
	if c.purged == nil {
		c.purged = map[int]bool{}
	}
	c.purged[rank] = true
	c.dropMessages(func(m *Message) bool {
		return int(m.envelope.Source) == rank && p2p.Space(m.envelope.Space) == p2p.User
	})
}

// Sendrecv runs both halves to their ends, so that a dead destination does not fail the source. Both buffers are
// the caller's again when it returns. If both halves fail the error is the receive's, or after a revoke the send's.
func (c *Context) Sendrecv(ctx context.Context, send datatype.Buffer, to *p2p.Op, recv datatype.Buffer, from *p2p.Op) (p2p.Status, error) {
	err := c.checkSend(send, to)
	if err == nil {
		err = c.checkReceive(recv, from)
	}
	if err == nil && to.Rank != p2p.ProcNull && from.Rank != p2p.ProcNull && datatype.Collide(send, recv) {
		err = fault.Invalid("the send and receive buffers overlap")
	}
	// A half that its device refused later would leave the other waiting.
	if err == nil && (send.OnDevice() || recv.OnDevice()) {
		var release func()
		send, release, err = control{c.e}.Hold(send)
		defer release()
		if err == nil {
			recv, release, err = control{c.e}.Hold(recv)
			defer release()
		}
	}
	if err != nil {
		return c.Refuse(from, err).Finish(ctx)
	}
	receive := c.Irecv(recv, from)
	receive.r.withheld = true
	sending := c.Isend(send, to)
	if receive.Await(ctx) != nil {
		sending.Expire()
	}
	status, err := receive.Finish(ctx)
	_, sendErr := sending.Finish(ctx)
	if err == nil || sendErr != nil && c.revoked {
		err = sendErr
	}
	return status, err
}
