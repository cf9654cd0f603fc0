package pml

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// This file gives a peer direct access to a transfer's buffer, and takes it back. On a rail with a
// transport.Lender that means registering the memory with a device.

// A device must not hold on to the bounce buffer, which the next message reuses.
const _ = uint(wire.MaxStaged - scratchSize)

// loans are the memory registrations through which a peer reaches the buffer of one transfer.
type loans []transport.Loan

// grant registers a buffer on each rail that has a device, so that the peer can move on from one that fails.
func (l *loans) grant(p *peer, first *rail, memory []byte, writable bool, region *wire.Region) bool {
	before := len(*l)
	lend := func(r *rail) {
		var loan transport.Loan
		*region, loan = r.Lender.Lend(memory, writable, *region)
		if loan != nil {
			*l = append(*l, loan)
		}
	}
	lend(first)
	for _, r := range p.rails.All {
		if r != first && r.Lender != nil && !r.IsBroken() {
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

// expose describes the buffer for the receiver to read. It registers the buffer only if the cost model expects a
// get.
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
	return t.loans.grant(p, r, memory[:t.Size], true, region)
}

// askForPutOrCopy falls back to a copy if the buffer cannot be registered.
func (t *incoming) askForPutOrCopy(part span.Span) {
	if !t.askForPut(part) {
		t.r.e.counters.fallbacks[cost.Put][cost.Copy]++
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
	if !t.Lent() || p.sealed {
		return true
	}
	send, waited := t.Halt(p.e.now())
	if send {
		p.control(wire.Control{Kind: wire.KindHalt, ID: t.m.offer.ID}, nil)
	}
	if len(t.loans) > 0 {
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

// joinQueue queues the operation for a rail's device, and reports whether it is the first.
func (a *rdmaOp) joinQueue(r *rail) bool {
	if a.queuedAt == nil {
		a.queuedAt, r.rdmaQueue = r, append(r.rdmaQueue, a)
	}
	return r.rdmaQueue[0] == a
}

// leaveQueue ends the device's use of the operation's buffer, and lets the next one run.
func (a *rdmaOp) leaveQueue() {
	r := a.queuedAt
	i := slices.Index(r.rdmaQueue, a)
	a.queuedAt, r.rdmaQueue = nil, slices.Delete(r.rdmaQueue, i, i+1)
	if i == 0 {
		r.Lender.Abandon()
		r.resumeRDMA()
	}
}

func (r *rail) resumeRDMA() {
	if len(r.rdmaQueue) > 0 {
		r.rdmaQueue[0].resume()
	}
}

// requeueRDMA resumes the operations of a rail that is closing. Each finds another rail, or falls back to the next
// protocol.
func (r *rail) requeueRDMA() {
	for i, a := range r.rdmaQueue {
		if i == 0 {
			r.p.e.counters.retries[a.side.protocol()]++
		}
		a.queuedAt = nil
		a.resume()
	}
	r.rdmaQueue = nil
}
