package pml

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
)

// This file gives a peer direct access to a transfer's buffer, and takes it back. On a rail with a
// transport.Lender that means registering the memory with a device.

// expose describes the buffer for the receiver to read. It registers the buffer only if the cost model expects a
// get. If that has to be tried again, the RTS cannot wait, since later messages would wait with it: it promises
// the region instead.
func (t *outgoing) expose(r *rail, memory []byte) (wire.Region, wire.Carries) {
	region, ok := r.direct.Expose(memory, false)
	switch {
	case !ok:
		return region, wire.CarriesNothing
	case r.Lender == nil:
		return region, wire.CarriesRegion
	}
	message := cost.Message{Size: len(memory), Mapped: r.Lender.Registered(memory), CanGet: true}
	expected := t.p.e.cfg.Protocols.Rendezvous(r.costs(), message)
	if expected != cost.Get && expected != cost.Split {
		return region, wire.CarriesNothing
	}
	if message.Mapped {
		wire.MarkMapped(&region)
	}
	err := t.loans.grant(t.p, r, memory, false, &region)
	switch {
	case err == nil:
		return region, wire.CarriesRegion
	case t.loans.retry(t, t.p, cost.Get, err, t.exposeAgain):
		return region, wire.CarriesPromise
	}
	return region, wire.CarriesNothing
}

func (t *outgoing) exposeAgain() {
	region, carries := wire.Region{}, wire.CarriesNothing
	if r := t.p.guardedRail(t.Guard); r != nil {
		memory, _ := t.r.buffer.Contiguous()
		region, carries = t.expose(r, memory)
	}
	switch carries {
	case wire.CarriesRegion:
		t.endPromise(wire.AppendRegion(t.p.e.regionBody[:0], &region))
	case wire.CarriesNothing:
		t.endPromise(nil)
	default: // it will be tried once more
	}
}

// endPromise sends the region that the RTS promised, if it did, or says that there will be none.
func (t *outgoing) endPromise(region []byte) {
	if t.EndPromise(region != nil) {
		t.loans.again.stop()
		t.p.control(wire.Control{Kind: wire.KindRegion, ID: t.ID}, region)
	}
}

func (p *peer) onRegion(id uint64, payload []byte) error {
	var region wire.Region
	if len(payload) > 0 && wire.DecodeRegion(&region, payload) != nil {
		return wire.ErrMalformed
	}
	m := p.offers[id]
	if m == nil {
		return nil
	}
	if err := m.offer.OnRegion(len(payload) > 0); err != nil {
		return err
	}
	m.region = region
	m.advance()
	return nil
}

// lend gives the sender the access that a region from expose describes.
func (t *incoming) lend(region *wire.Region) error {
	p := t.m.from
	r := p.directRail()
	if r.Lender == nil {
		return nil
	}
	memory, _ := t.r.buffer.Contiguous()
	return t.loans.grant(p, r, memory[:t.Size], true, region)
}

// retryPut reports whether the registration for a put will be tried again.
func (t *incoming) retryPut(part span.Span, err error) bool {
	return t.loans.retry(t, t.m.from, cost.Put, err, func() {
		if t.m.offer.Serves() {
			t.askForPutOrCopy(part)
		}
	})
}

// askForPutOrCopy falls back to a copy if the buffer cannot be registered.
func (t *incoming) askForPutOrCopy(part span.Span) {
	if !t.askForPut(part) {
		t.r.e.counters.fallbacks[cost.Put][cost.Copy]++
		t.r.traceStep("fallback", cost.Copy, nil)
		t.askForCopy(part)
	}
}

// guardedRail returns a rail with direct access on which either end could stop the other's access, or nil. Without
// that, a frozen peer could keep a buffer for ever.
func (p *peer) guardedRail(guard wire.Guard) *rail {
	if r := p.directRail(); r != nil && (r.Lender != nil || guard == wire.ByTicket) {
		return r
	}
	return nil
}

// reclaim takes the receive buffer back, and reports false while the sender may still be writing to it. It asks
// the sender to stop, but succeeds in the end without an answer.
func (t *incoming) reclaim() bool {
	p := t.m.from
	t.get.stop()
	t.loans.again.stop()
	if !t.Lent() || p.sealed {
		return true
	}
	send, waited := t.Halt(p.e.now())
	if send {
		p.control(wire.Control{Kind: wire.KindHalt, ID: t.m.offer.ID}, nil)
	}
	if t.loans.held() {
		// Ending a registration during a write breaks the link, so give the sender time to stop first.
		return waited > cancelGrace
	}
	quiet := p.sealing == 0
	for _, r := range p.rails.All {
		quiet = (r.Referee == nil || r.Referee.Bar(t.m.offer.ID)) && quiet
	}
	return quiet
}

// railTo returns a rail with direct access that reaches a region, or nil.
func (p *peer) railTo(region wire.Region) *rail {
	if r := p.directRail(); r == nil || r.Lender == nil || r.direct.Reaches(region) {
		return r
	}
	for _, r := range p.rails.All {
		if r.direct != nil && !r.IsBroken() && r.direct.Reaches(region) {
			return r
		}
	}
	return nil
}
