package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// incoming is the receiver's half of a rendezvous. It starts on the rung that the cost model picks,
// and takes what is still missing down the ladder: get, put, copy.
type incoming struct {
	m         *Message
	r         *request // the message's receive, or for a spill a stand-in that is never begun
	size      int      // how much of the message fits
	result    error    // of the receive, if the data arrives
	err       error    // why it was aborted
	chosen    cost.Protocol
	timedFrom time.Duration // zero unless it is in its peer's trial
	missing   int
	got       int // bytes read directly
	spans     span.Set
	fetches   bool // chunks have been asked for

	get rdmaOp
	// putting is the range that the sender may be writing. The buffer is not ours until it has stopped.
	putting  span.Span
	haltedAt time.Duration
	loans    loans
}

func (m *Message) startTransfer(r *request) *incoming {
	t := r.e.pools.incomings.get()
	t.m, t.r, m.transfer = m, r, t
	t.size, t.result = r.matched(&m.envelope, m.size)
	t.missing = t.size
	r.e.transfers++
	return t
}

// spill fetches a message into the library's memory. Otherwise receives that each give up before it is
// through would never get it.
func (m *Message) spill() {
	e := m.c.e
	e.pools.spilled += m.size
	m.spilled, m.data = true, make([]byte, m.size)
	m.startTransfer(&request{e: e, c: m.c, buffer: datatype.Bytes(m.data)}).askForCopy(span.Span{End: m.size})
}

func (t *incoming) spills() bool { return t.m.spilled }

func (r *request) startRendezvous(m *Message) {
	t := m.startTransfer(r)
	whole := span.Span{End: t.size}
	t.chosen = t.choose()
	r.traceStep("protocol", t.chosen, nil)
	switch {
	case t.size == 0:
		t.tryComplete()
	case t.chosen == cost.Split:
		// The halves share no page, so neither end waits for the other's.
		half := t.size / 2 &^ 4095
		t.askForPutOrCopy(span.Span{Start: half, End: t.size})
		t.startGet(span.Span{End: half})
	case t.chosen == cost.Get:
		t.startGet(whole)
	case t.chosen == cost.Put:
		t.askForPutOrCopy(whole)
	default:
		t.askForCopy(whole)
	}
}

func (t *incoming) choose() cost.Protocol {
	m, e := t.m, t.r.e
	rail := m.from.guardedRail(m.guard)
	if rail == nil {
		return cost.Copy
	}
	_, canPut := t.expose()
	_, contiguous := t.r.buffer.Contiguous()
	canGet := m.exposed && rail.direct.Reaches(m.region)
	// Layouts are packed piece by piece on every rung, so a direct copy saves them nothing.
	chosen := e.cfg.Protocols.Rendezvous(rail.Cost, cost.Message{
		Size: t.size, Mapped: wire.IsMapped(&m.region), Alone: e.oversubscribed, Prefer: t.r.Prefer,
		CanGet: canGet && contiguous, CanPut: canPut && canGet && rail.Lender == nil, // a network is no faster for a split
	})
	if (chosen == cost.Get || chosen == cost.Split) && !canGet {
		chosen = cost.Put
	}
	switch {
	case chosen == cost.Split && !canPut:
		return cost.Get
	case chosen == cost.Put && !canPut:
		return cost.Copy
	case chosen != cost.Copy && t.suitsTrial(rail):
		t.timedFrom = e.now()
		return m.from.trial.Choose(t.size, chosen)
	}
	return chosen
}

// suitsTrial reports a transfer that has both ends to itself, and whose protocol nobody has a wish for.
func (t *incoming) suitsTrial(r *rail) bool {
	m, e := t.m, t.r.e
	return m.from.trial.Covers(t.size) && r.Lossless && m.senderWaits && !wire.IsMapped(&m.region) &&
		e.transfers == 1 && !e.oversubscribed && t.r.Prefer == 0 && e.cfg.Protocols == nil
}

// expose describes the buffer for the sender to write to, if that is possible and safe.
func (t *incoming) expose() (wire.Region, bool) {
	memory, contiguous := t.r.buffer.Contiguous()
	if rail := t.m.from.guardedRail(t.m.guard); rail != nil && contiguous {
		return rail.direct.Expose(memory[:t.size], true)
	}
	return wire.Region{}, false
}

func (t *incoming) startGet(part span.Span) {
	if part.Len() > 0 {
		t.get.begin(t.m.from, t, t.m.region, part)
	}
}

// askForPut reports false if the sender may not write here, or already is.
func (t *incoming) askForPut(part span.Span) bool {
	region, ok := t.expose()
	if !ok || t.putting.Len() > 0 || !t.lend(&region) {
		return false
	}
	e := t.r.e
	t.putting = part
	t.m.from.control(wire.Control{Kind: wire.KindPut, ID: t.m.id, Offset: part.Start, Length: part.Len()}, wire.AppendRegion(e.regionBody[:0], &region))
	return true
}

func (t *incoming) askForCopy(part span.Span) {
	t.chosen = cost.Copy
	if !t.fetches {
		t.fetches = true
		t.m.from.fetching++
	}
	t.m.from.control(wire.Control{Kind: wire.KindCTS, ID: t.m.id, Offset: part.Start, Length: part.Len()}, nil)
}

func (t *incoming) protocol() cost.Protocol { return cost.Get }

func (t *incoming) move(direct transport.Direct, region wire.Region, piece span.Span) (asked, moved int, err error) {
	if t.m.ticketRetracted() {
		return 0, 0, transport.ErrSealed
	}
	if memory, ok := t.r.buffer.Contiguous(); ok {
		moved, err = direct.Get(memory[piece.Start:piece.End], region, piece.Start)
		return piece.Len(), moved, err
	}
	bounce := t.r.e.pools.bounce(piece.Len())
	moved, err = direct.Get(bounce, region, piece.Start)
	t.r.buffer.Unpack(bounce[:moved], piece.Start)
	return len(bounce), moved, err
}

func (t *incoming) moved(piece span.Span) {
	t.got += piece.Len()
	if t.get.left.Len() == 0 {
		t.get.stop()
	}
	t.arrived(cost.Get, piece)
}

func (t *incoming) fallBack(left span.Span) {
	fallbacks := &t.r.e.counters.fallbacks
	if t.chosen != cost.Copy && t.askForPut(left) {
		t.chosen = cost.Put
		fallbacks[cost.Get][cost.Put]++
		t.r.traceStep("fallback", cost.Put, nil)
		return
	}
	fallbacks[cost.Get][cost.Copy]++
	t.r.traceStep("fallback", cost.Copy, nil)
	t.askForCopy(left)
}

func (p *peer) onPutDone(c *wire.Control) error {
	m := p.offers[c.ID]
	if m == nil || m.transfer == nil || m.retracted {
		return nil // the buffer was taken back without this word
	}
	t := m.transfer
	asked := t.putting
	if asked.Len() == 0 || c.Offset != asked.Start || c.Length > asked.Len() {
		return wire.ErrMalformed
	}
	t.putting = span.Span{}
	if t.err != nil {
		t.end(t.err)
		return nil
	}
	written := span.Span{Start: asked.Start, End: asked.Start + c.Length}
	if written != asked && !m.withdrawn && !m.unwinding {
		p.e.counters.fallbacks[cost.Put][cost.Copy]++
		t.r.traceStep("fallback", cost.Copy, nil)
		t.askForCopy(span.Span{Start: written.End, End: asked.End})
	}
	if rail := p.directRail(); rail != nil {
		rail.traffic.countReceived(written.Len())
	}
	t.arrived(cost.Put, written)
	return nil
}

func (t *incoming) arrived(by cost.Protocol, piece span.Span) {
	fresh := t.spans.Add(piece)
	t.r.e.counters.received[by].bytes += fresh
	t.missing -= fresh
	t.tryComplete()
}

// tryComplete completes the transfer if nothing stands in the way any more.
func (t *incoming) tryComplete() {
	m := t.m
	if t.missing > 0 || t.putting.Len() > 0 || t.err != nil || !t.spills() && (m.unwinding || m.checkBlocked()) {
		return
	}
	if m.commit(t.got > 0 || t.size == 0) {
		t.complete()
	}
}

func (t *incoming) complete() {
	m := t.m
	t.r.e.counters.received[t.chosen].messages++
	if t.timedFrom != 0 {
		m.from.trial.Record(t.size, t.chosen, t.r.e.now()-t.timedFrom)
	}
	for _, rail := range m.from.rails.All {
		rail.ackNow()
	}
	m.from.control(wire.Control{Kind: wire.KindFIN, Code: wire.Delivered, ID: m.id, Offset: t.got, Length: int(t.chosen)}, nil)
	if !t.spills() {
		t.end(t.result)
		return
	}
	t.stop()
	m.whole = true
	m.forgetOffer()
	m.advance()
}

func (p *peer) onCancel(id uint64) {
	// An offer that is not here was dropped, or has been answered already and the sender will ignore this.
	m := p.offers[id]
	if m != nil && m.matched {
		if t := m.transfer; t == nil || t.got == 0 && t.get.side == nil {
			m.exposed = false
			m.sendFIN(wire.Matched, 0)
		}
		return
	}
	if m != nil {
		m.release()
	}
	p.control(wire.Control{Kind: wire.KindFIN, Code: wire.Canceled, ID: id}, nil)
}

func (p *peer) onWithdraw(id uint64) {
	if m := p.offers[id]; m != nil {
		m.withdrawn = true
		if m.transfer != nil {
			m.transfer.get.stop()
		}
	}
	p.control(wire.Control{Kind: wire.KindFIN, Code: wire.Withdrawn, ID: id}, nil)
}

// abort ends the receive, once the sender cannot be writing to its buffer.
func (t *incoming) abort(err error) {
	if t.err == nil {
		t.err = err
	}
	if t.reclaim() {
		t.end(t.err)
	} else {
		t.r.e.retryReclaim(t.m)
	}
}

// end ends the transfer, its message and its receive.
func (t *incoming) end(err error) { t.m.finishReceive(err) }

// stop ends the transfer alone.
func (t *incoming) stop() {
	m, e := t.m, t.r.e
	t.get.stop()
	t.loans.end()
	if t.fetches {
		m.from.fetching--
	}
	t.spans.Reset()
	*t = incoming{get: t.get.reusable(), spans: t.spans}
	e.pools.incomings.put(t)
	e.transfers--
	m.transfer = nil
}
