package pml

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// outgoing is the sender's half of a rendezvous. The receiver decides how the data moves.
type outgoing struct {
	p  *peer
	r  *request
	id uint64
	// exposed is set when the receiver may be reading the buffer by itself.
	exposed  bool
	carried  bool // the data went with the offer
	canceled bool
	err      error // why it was aborted

	guard       wire.Guard
	refereeRail *rail // the one that has its ticket
	// matched is set once the receiver is known to have matched, and asked once it has asked for anything under this id.
	matched, asked bool
	unsent         int // bytes asked for that no link has had

	putting bool
	putFrom int
	put     rdmaOp
	loans   loans
}

func (r *request) sendRTS(p *peer) {
	e := r.e
	t := e.pools.outgoings.get()
	t.p, t.r = p, r
	t.register()
	e.transfers++
	if !r.Attended {
		e.Hurry()
	}
	r.out = t
	r.setState(sending)

	offer := wire.Offer{Envelope: r.c.envelope(r.buffer, &r.Op), ID: t.id, Size: r.buffer.Size(), Guard: t.guard, Attended: r.Attended}
	var payload []byte
	memory, contiguous := r.buffer.Contiguous()
	if offer.Size <= wire.MaxPayload && p.hasCredit(offer.Size) {
		t.carried, offer.Carries, payload = true, wire.CarriesData, e.flatten(r.buffer, 0, offer.Size)
		p.stream.Credit.Spend(offer.Size)
	} else if rail := p.guardedRail(t.guard); rail != nil && contiguous && offer.Size > 0 {
		var region wire.Region
		region, t.exposed = t.expose(rail, memory)
		if t.exposed {
			offer.Carries, payload = wire.CarriesRegion, wire.AppendRegion(e.regionBody[:0], &region)
		}
	}
	offer.Encode(&e.rtsHead)
	p.post(e.rtsHead[:], payload)
}

// bytes returns up to n bytes of the message: borrowed from the buffer, or else packed for the moment.
func (t *outgoing) bytes(offset, n int) (data []byte, borrowed bool) {
	if memory, ok := t.r.buffer.Contiguous(); ok {
		return memory[offset : offset+n], true
	}
	data = t.p.e.pools.bounce(n)
	t.r.buffer.Pack(data, offset)
	return data, false
}

// requestedSend returns the transfer that a request for a range is about, or nil if it has stopped.
func (p *peer) requestedSend(c *wire.Control) (*outgoing, error) {
	t := p.sends[c.ID]
	switch {
	case t == nil || t.err != nil:
		return nil, nil
	case c.Offset+c.Length > t.r.buffer.Size():
		return nil, wire.ErrMalformed
	}
	t.matched, t.asked = true, true
	return t, nil
}

func (p *peer) onCTS(c *wire.Control) error {
	t, err := p.requestedSend(c)
	if t != nil {
		t.unsent += c.Length
		p.rails.Pending.Push(railset.Range{ID: c.ID, Span: span.Span{Start: c.Offset, End: c.Offset + c.Length}})
		p.resumeStriping()
	}
	return err
}

// onPut starts to write to the receiver. Every KindPut gets exactly one KindPutDone.
func (p *peer) onPut(c *wire.Control, payload []byte) error {
	var region wire.Region
	t, err := p.requestedSend(c)
	switch {
	case err != nil || wire.DecodeRegion(&region, payload) != nil || c.Length == 0 || t != nil && t.putting:
		return wire.ErrMalformed
	case t == nil:
		p.control(wire.Control{Kind: wire.KindPutDone, ID: c.ID, Offset: c.Offset}, nil)
		return nil
	}
	t.putting, t.putFrom = true, c.Offset
	wire.SetTicket(&region, t.id+1)
	t.put.begin(p, t, region, span.Span{Start: c.Offset, End: c.Offset + c.Length})
	return nil
}

func (t *outgoing) protocol() cost.Protocol { return cost.Put }

func (t *outgoing) move(direct transport.Direct, region wire.Region, piece span.Span) (asked, moved int, err error) {
	data, _ := t.bytes(piece.Start, piece.Len())
	moved, err = direct.Put(data, region, piece.Start)
	return len(data), moved, err
}

func (t *outgoing) moved(piece span.Span) {
	t.p.e.counters.sent[cost.Put].bytes += piece.Len()
	if t.put.left.Len() == 0 {
		t.stopPutting()
	}
}

func (t *outgoing) fallBack(span.Span) { t.stopPutting() }

func (t *outgoing) stopPutting() {
	if t.putting {
		t.putting = false
		t.put.stop()
		t.p.control(wire.Control{Kind: wire.KindPutDone, ID: t.id, Offset: t.putFrom, Length: t.put.left.Start - t.putFrom}, nil)
	}
}

func (p *peer) onHalt(id uint64) {
	if t := p.sends[id]; t != nil {
		t.stopPutting()
	}
}

func (p *peer) onFIN(c *wire.Control) error {
	if c.Code > wire.Refused || c.Length >= cost.Protocols {
		return wire.ErrMalformed
	}
	t := p.sends[c.ID]
	switch {
	case t == nil:
	case c.Code == wire.Matched:
		t.matched, t.exposed = true, false
	case t.err != nil:
		t.end(t.err)
	case c.Code == wire.Delivered:
		t.count(cost.Protocol(c.Length), c.Offset)
		t.end(nil)
	case c.Code == wire.Canceled, t.canceled:
		t.end(fault.ErrCanceled)
	case c.Code == wire.Refused && p.e.closing:
		t.end(fault.ErrClosed)
	case c.Code == wire.Refused:
		p.onRefused(c.ID)
	default:
		return errors.New("an offer that was not withdrawn was answered as if it were")
	}
	return nil
}

// onRefused convicts a closed member that a send still needs. A verdict or a revoke that came just before
// the refusal has yet to be applied, and may end the send by itself.
func (p *peer) onRefused(id uint64) {
	p.e.later(func() {
		if t := p.sends[id]; t != nil && t.err == nil {
			p.e.convict(fault.Verdict{Member: p.id, Cause: fault.Left}, fault.Witnessed)
		}
	})
}

// count records a delivered message, and the bytes of it that the receiver read by itself.
func (t *outgoing) count(protocol cost.Protocol, got int) {
	sent := &t.p.e.counters.sent
	t.r.traceStep("protocol", protocol, nil)
	sent[protocol].messages++
	sent[cost.Get].bytes += got
	if t.carried {
		sent[protocol].bytes += t.r.buffer.Size()
	}
}

// cancel asks for the offer back. The receiver decides, unless the send gives up first.
func (t *outgoing) cancel() {
	if !t.canceled && t.err == nil {
		t.canceled = true
		t.p.control(wire.Control{Kind: wire.KindCancel, ID: t.id}, nil)
	}
}

// abort ends the send. A receiver that is reading the buffer must not take what it reads for the message.
func (t *outgoing) abort(err error) {
	p, id, first := t.p, t.id, t.err == nil
	if first {
		t.err = err
	}
	t.stopPutting()
	switch {
	case !t.exposed || p.gone():
		t.end(t.err)
	case len(t.loans) == 0:
		t.retractTicket()
		p.control(wire.Control{Kind: wire.KindWithdraw, ID: id}, nil)
		t.end(t.err)
	case first:
		// To end a loan under a read costs the link, so the receiver may stop first.
		p.control(wire.Control{Kind: wire.KindWithdraw, ID: id}, nil)
		p.e.after(cancelGrace, func() {
			if t := p.sends[id]; t != nil {
				t.end(t.err)
			}
		})
	}
}

func (t *outgoing) end(err error) {
	p, r := t.p, t.r
	t.unregister()
	p.e.transfers--
	*t = outgoing{put: t.put.reusable()}
	p.e.pools.outgoings.put(t)
	r.out = nil
	r.finish(err)
}
