package pml

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// What follows serves the rails that have a transport.Lender, on which a device does the gets and puts.

// A device must not hold on to the bounce buffer, which the next message reuses.
const _ = uint(wire.MaxStaged - scratchSize)

// loans are the peer's means to reach the buffer of one transfer.
type loans []transport.Loan

// grant lends a buffer on each rail that can, so that the peer may move from one that fails.
func (l *loans) grant(p *peer, first *rail, memory []byte, writable bool, region *wire.Region) bool {
	before := len(*l)
	lend := func(r *rail) {
		var loan transport.Loan
		if *region, loan = r.Lender.Lend(memory, writable, *region); loan != nil {
			*l = append(*l, loan)
		}
	}
	lend(first)
	for _, r := range p.rails {
		if r != first && r.Lender != nil && !r.broken {
			lend(r)
		}
	}
	return len(*l) > before
}

func (l loans) end() {
	for _, loan := range l {
		loan.End()
	}
}

// expose describes the buffer for the receiver to read. A registration is paid for only if it is likely to.
func (t *outgoing) expose(r *rail, memory []byte) (wire.Region, bool) {
	region, ok := r.direct.Expose(memory, false)
	if !ok || r.Lender == nil {
		return region, ok
	}
	message := cost.Message{Size: len(memory), Mapped: r.Lender.Registered(memory), CanGet: true}
	if expected := t.p.e.cfg.Protocols.Rendezvous(r.Cost, message); expected != cost.Get && expected != cost.Split {
		return region, false
	}
	if message.Mapped {
		wire.MarkMapped(&region)
	}
	ok = t.loans.grant(t.p, r, memory, false, &region)
	return region, ok
}

// lend gives the sender the access that a region from expose describes.
func (t *incoming) lend(region *wire.Region) bool {
	p := t.m.from
	r := p.directRail()
	if r.Lender == nil {
		return true
	}
	memory, _ := t.r.buffer.Contiguous()
	return t.loans.grant(p, r, memory[:t.size], true, region)
}

// askForPutOrCopy allows for a registration that is refused.
func (t *incoming) askForPutOrCopy(part span.Span) {
	if !t.askForPut(part) {
		t.r.e.counters.fallbacks[cost.Put][cost.Copy]++
		t.askForCopy(part)
	}
}

// guardedRail returns a rail of the RDMA array on which either end could stop the other's part in a transfer, or nil.
func (p *peer) guardedRail(guard wire.Guard) *rail {
	if r := p.directRail(); r != nil && (r.Lender != nil || guard == wire.ByTicket) {
		return r
	}
	return nil
}

// reclaim reports whether the buffer is ours again. It asks the sender to stop, but needs no answer.
func (t *incoming) reclaim() bool {
	p := t.m.from
	if t.get.stop(); t.putting.Len() == 0 || p.sealed {
		return true
	}
	if t.haltedAt == 0 {
		t.haltedAt = p.e.now()
		p.control(wire.Control{Kind: wire.KindHalt, ID: t.m.id}, nil)
	}
	if len(t.loans) > 0 {
		// To end a loan under a write costs the link, so the sender may stop first.
		return p.e.now() > t.haltedAt+grace
	}
	quiet := p.sealing == 0
	for _, r := range p.rails {
		quiet = (r.Referee == nil || r.Referee.Bar(t.m.id)) && quiet
	}
	return quiet
}

// railTo returns a rail of the RDMA array on which to reach a region, or nil.
func (p *peer) railTo(region wire.Region) *rail {
	if r := p.directRail(); r == nil || r.Lender == nil || r.direct.Reaches(region) {
		return r
	}
	for _, r := range p.rails {
		if r.direct != nil && !r.broken && r.direct.Reaches(region) {
			return r
		}
	}
	return nil
}

// takeTurn puts an attempt in line at a rail, and reports whether it is the first.
func (a *attempt) takeTurn(r *rail) bool {
	if a.lane == nil {
		a.lane, r.line = r, append(r.line, a)
	}
	return r.line[0] == a
}

// leaveLine ends the device's use of the attempt's buffer, and lets the next in line go on.
func (a *attempt) leaveLine() {
	r := a.lane
	i := slices.Index(r.line, a)
	if a.lane, r.line = nil, slices.Delete(r.line, i, i+1); i == 0 {
		r.Lender.Abandon()
		r.resumeLine()
	}
}

func (r *rail) resumeLine() {
	if len(r.line) > 0 {
		r.line[0].resume()
	}
}

// dissolveLine sends the attempts of a rail that is being closed to another, or down the ladder.
func (r *rail) dissolveLine() {
	for i, a := range r.line {
		if i == 0 {
			r.p.e.counters.retries[a.mover.protocol()]++
		}
		a.lane = nil
		a.resume()
	}
	r.line = nil
}
