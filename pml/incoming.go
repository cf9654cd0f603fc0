package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/rndv"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// incoming is the receiving end of a rendezvous: the protocol's state, and the means to act on it.
type incoming struct {
	rndv.Receiver
	m         *Message
	r         *request      // the message's receive, or for a spill a stand-in that is never active
	result    error         // of the receive, if the data arrives
	err       error         // why it was aborted
	timedFrom time.Duration // zero unless it is timed for its peer's cost.Trial
	get       rdmaOp
	loans     loans
}

func (m *Message) startTransfer(r *request) *incoming {
	t := r.e.pools.incomings.get()
	t.m, t.r, m.transfer = m, r, t
	size, result := r.matched(&m.envelope, m.size)
	t.result = result
	t.Begin(size)
	r.e.transfers++
	return t
}

// spill fetches a message into the library's own memory. Without it, a program whose receives each time out before
// the message is through would never get it.
func (m *Message) spill() {
	e := m.c.e
	e.pools.spilled += m.size
	m.spilled, m.data = true, make([]byte, m.size)
	m.startTransfer(&request{e: e, c: m.c, buffer: datatype.Bytes(m.data)}).askForCopy(span.Span{End: m.size})
}

func (t *incoming) spills() bool { return t.m.spilled }

func (r *request) startRendezvous(m *Message) {
	t := m.startTransfer(r)
	if m.offer.GetFailed() && t.Size > 0 {
		t.fallBack(span.Span{End: t.Size})
		return
	}
	t.Protocol = t.choose()
	r.traceStep("protocol", t.Protocol, nil)
	get, put, chunks := t.Plan()
	if put.Len() > 0 {
		t.askForPutOrCopy(put)
	}
	if get.Len() > 0 {
		t.get.begin(m.from, t, m.region, get)
	}
	if chunks.Len() > 0 {
		t.askForCopy(chunks)
	}
	if t.Size == 0 {
		t.tryComplete()
	}
}

func (t *incoming) choose() cost.Protocol {
	m, e := t.m, t.r.e
	rail := m.from.guardedRail(m.offer.Guard)
	if rail == nil || m.memory != cost.Host {
		return cost.Copy
	}
	_, canPut := t.expose()
	_, contiguous := t.r.buffer.Contiguous()
	canGet := m.offer.Exposed && (rail.direct.Reaches(m.region) || rail.Lender != nil && m.from.railTo(m.region) != nil)
	// Layouts are packed piece by piece by every protocol, so a direct copy saves them nothing.
	preferred := e.cfg.Protocols.Rendezvous(rail.costs(), cost.Message{
		Size: t.Size, Mapped: wire.IsMapped(&m.region), Alone: e.idle.Oversubscribed(), Prefer: t.r.Prefer,
		CanGet: canGet && contiguous, CanPut: canPut && canGet && rail.Lender == nil, // a network is no faster for a split
	})
	chosen := rndv.Feasible(preferred, canGet, canPut)
	if chosen == cost.Copy || !t.suitsRing(rail) {
		return chosen
	}
	// A step of a reduction has data that was just computed, and a time that depends on the steps round it.
	if t.r.Prefer != 0 {
		return cost.Copy
	}
	// A time says something about its protocol only if at most an exchange is under way.
	timed := e.transfers <= 2
	if timed {
		t.timedFrom = e.now()
	}
	return m.from.trial.Choose(t.Size, chosen, timed)
}

// suitsRing reports a transfer for which two copies may beat one: its sender is there to make the first, with a
// core of its own, and nobody has asked for a protocol.
func (t *incoming) suitsRing(r *rail) bool {
	m, e := t.m, t.r.e
	return m.from.trial.Covers(t.Size) && r.Lossless && m.senderWaits && !wire.IsMapped(&m.region) &&
		e.cfg.Protocols == nil && !e.idle.Oversubscribed()
}

// expose describes the buffer for the sender to write to, if that is possible and safe.
func (t *incoming) expose() (wire.Region, bool) {
	memory, contiguous := t.r.buffer.Contiguous()
	if rail := t.m.from.guardedRail(t.m.offer.Guard); rail != nil && contiguous {
		return rail.direct.Expose(memory[:t.Size], true)
	}
	return wire.Region{}, false
}

// askForPut reports false if the sender may not write here, or already is.
func (t *incoming) askForPut(part span.Span) bool {
	region, ok := t.expose()
	if !ok || t.Lent() || t.loans.again.waiting() {
		return false
	}
	if err := t.lend(&region); err != nil {
		return t.retryPut(part, err)
	}
	e := t.r.e
	t.AskForPut(part)
	t.m.from.control(wire.Control{Kind: wire.KindPut, ID: t.m.offer.ID, Offset: part.Start, Length: part.Len()}, wire.AppendRegion(e.regionBody[:0], &region))
	return true
}

func (t *incoming) expectChunks() {
	first := t.AskForChunks()
	if first {
		t.m.from.fetching++
	}
}

func (t *incoming) askForCopy(part span.Span) {
	t.expectChunks()
	t.m.from.control(wire.Control{Kind: wire.KindCTS, ID: t.m.offer.ID, Offset: part.Start, Length: part.Len()}, nil)
}

func (t *incoming) protocol() cost.Protocol { return cost.Get }

func (t *incoming) request() *request { return t.r }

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
	if t.get.left.Len() == 0 {
		t.get.stop()
	}
	t.arrived(cost.Get, piece)
}

// fallBack takes the range that a get has failed to bring to the next protocol.
func (t *incoming) fallBack(left span.Span) {
	fallbacks := &t.r.e.counters.fallbacks
	if t.Protocol != cost.Copy && t.askForPut(left) {
		t.Protocol = cost.Put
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
	if m == nil || m.transfer == nil || m.offer.Retracted() {
		return nil // the buffer was taken back without waiting for this frame
	}
	t, written := m.transfer, rangeOf(c)
	left, err := t.OnPutDone(written)
	if err != nil {
		return err
	}
	if t.err != nil {
		t.end(t.err)
		return nil
	}
	if left.Len() > 0 && m.offer.Serves() && !m.unwinding {
		p.e.counters.fallbacks[cost.Put][cost.Copy]++
		t.r.traceStep("fallback", cost.Copy, nil)
		t.askForCopy(left)
	}
	if rail := p.directRail(); rail != nil {
		rail.traffic.countReceived(written.Len())
	}
	t.arrived(cost.Put, written)
	return nil
}

func (t *incoming) arrived(by cost.Protocol, piece span.Span) {
	t.r.e.counters.received[by].bytes += t.Arrived(by, piece)
	t.tryComplete()
}

// tryComplete completes the transfer if nothing stands in the way any more.
func (t *incoming) tryComplete() {
	m := t.m
	if !t.Complete() || t.err != nil || !t.spills() && (m.unwinding || m.checkBlocked()) {
		return
	}
	if m.commit(t.Unaided()) {
		t.complete()
	}
}

func (t *incoming) complete() {
	m := t.m
	t.r.e.counters.received[t.Protocol].messages++
	if t.timedFrom != 0 {
		m.from.trial.Record(t.Size, t.Protocol, t.r.e.now()-t.timedFrom)
	}
	for _, rail := range m.from.rails.All {
		rail.ackNow()
	}
	m.from.control(wire.Control{Kind: wire.KindFIN, Code: wire.Delivered, ID: m.offer.ID, Offset: t.Got(), Length: int(t.Protocol)}, nil)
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
		if t := m.transfer; t == nil || t.Got() == 0 && t.get.side == nil && !t.pulls() {
			m.offer.Exposed = false
			m.sendFIN(wire.Matched, 0)
		}
		return
	}
	if m != nil && m.pushing != unpushed {
		// The sender may have stopped waiting, and with its chunks gone has had to report success. If not, it
		// cancels again.
		m.rewind()
		return
	}
	if m != nil {
		m.release()
	}
	p.control(wire.Control{Kind: wire.KindFIN, Code: wire.Canceled, ID: id}, nil)
}

func (p *peer) onWithdraw(id uint64) {
	if m := p.offers[id]; m != nil {
		m.offer.OnWithdraw()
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
	if s := t.r.staging; s != nil {
		s.stop()
	}
	if t.Chunked() {
		m.from.fetching--
	}
	*t = incoming{Receiver: t.Reusable(), get: t.get.reusable()}
	e.pools.incomings.put(t)
	e.transfers--
	m.transfer = nil
}
