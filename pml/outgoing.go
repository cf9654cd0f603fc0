package pml

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/rndv"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// outgoing is the sending end of a rendezvous: the protocol's state, and the means to act on it.
type outgoing struct {
	rndv.Sender
	p           *peer
	r           *request
	refereeRail *rail // the one that has its ticket
	put         rdmaOp
	loans       loans
	pushed      bool   // under the present id
	offerEnd    uint64 // if so, the number of the frame after its RTS
}

// sendRTS begins a rendezvous. A small message goes with the RTS, and a large one's buffer is exposed if it can
// be.
func (r *request) sendRTS(p *peer) {
	e := r.e
	t := e.pools.outgoings.get()
	t.p, t.r, t.Size = p, r, r.buffer.Size()
	t.register()
	e.transfers++
	if !r.Attended {
		e.Hurry()
		e.idle.NoteOffer(e.now())
	}
	r.out = t
	r.setState(sending)

	offer := wire.Offer{Envelope: r.c.envelope(r.buffer, &r.Op), ID: t.ID, Size: t.Size, Guard: t.Guard, Attended: r.Attended || e.idle.FollowsOffers()}
	var payload []byte
	memory, contiguous := r.buffer.Contiguous()
	if r.staging != nil {
		offer.Carries = t.offerStaged()
	} else if offer.Size <= wire.MaxPayload && p.hasCredit(offer.Size) && r.Space != p2p.Collective { // see diverts
		offer.Carries, payload = wire.CarriesData, e.flatten(r.buffer, 0, offer.Size)
		p.stream.Credit.Spend(offer.Size)
	} else if t.mayPush() {
		offer.Carries = wire.CarriesChunks
	} else if rail := p.guardedRail(t.Guard); rail != nil && contiguous && offer.Size > 0 {
		var region wire.Region
		region, offer.Carries = t.expose(rail, memory)
		if offer.Carries == wire.CarriesRegion {
			payload = wire.AppendRegion(e.regionBody[:0], &region)
		}
	}
	t.Carries = offer.Carries
	offer.Encode(&e.rtsHead)
	p.post(e.rtsHead[:], payload)
	if offer.Carries == wire.CarriesChunks {
		t.push()
	} else if r.staging != nil {
		t.resumeStaging()
	}
}

// bytes returns up to n bytes of the message: borrowed from the buffer, or else packed for the moment.
func (t *outgoing) bytes(offset, n int) (data []byte, borrowed bool) {
	if memory, ok := t.r.buffer.Contiguous(); ok {
		return memory[offset : offset+n], true
	}
	if s := t.r.staging; s != nil {
		p := s.find(offset)
		return p.Bytes[offset-p.Start:][:min(n, p.End-offset)], false
	}
	data = t.p.e.pools.bounce(n)
	t.r.buffer.Pack(data, offset)
	return data, false
}

func rangeOf(c *wire.Control) span.Span { return span.Span{Start: c.Offset, End: c.Offset + c.Length} }

func (p *peer) onCTS(c *wire.Control) error {
	t := p.sends[c.ID]
	if t == nil {
		return nil
	}
	serve, err := t.OnCTS(rangeOf(c))
	if serve && c.Code == wire.Share {
		t.onShare()
	} else if serve {
		t.ExpectMore(c.Code == wire.More)
		t.queue(railset.Range{ID: c.ID, Span: rangeOf(c)})
	}
	return err
}

// onPut starts to write to the receiver. Every KindPut gets exactly one KindPutDone.
func (p *peer) onPut(c *wire.Control, payload []byte) (err error) {
	var region wire.Region
	if wire.DecodeRegion(&region, payload) != nil || c.Length == 0 {
		return wire.ErrMalformed
	}
	t, serve := p.sends[c.ID], false
	if t != nil && t.r.staging == nil {
		serve, err = t.OnPut(rangeOf(c))
	}
	if serve {
		wire.SetTicket(&region, t.ID+1)
		t.put.begin(p, t, region, rangeOf(c))
	} else if err == nil {
		p.control(wire.Control{Kind: wire.KindPutDone, ID: c.ID, Offset: c.Offset}, nil)
	}
	return err
}

func (t *outgoing) protocol() cost.Protocol { return cost.Put }

func (t *outgoing) request() *request { return t.r }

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

// stopPutting ends a put, if one is running, and tells the receiver how far it got.
func (t *outgoing) stopPutting() {
	from, running := t.EndPut()
	if running {
		t.put.stop()
		t.p.control(wire.Control{Kind: wire.KindPutDone, ID: t.ID, Offset: from, Length: t.put.left.Start - from}, nil)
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
	if t == nil {
		return nil
	}
	action, err := t.OnFIN(c.Code)
	switch {
	case action == rndv.Succeed:
		t.count(cost.Protocol(c.Length), c.Offset)
		t.end(nil)
	case action == rndv.Fail:
		t.end(t.Err())
	case action == rndv.FailCanceled:
		t.end(fault.ErrCanceled)
	case action == rndv.FailRefused && p.e.closing:
		t.end(fault.ErrClosed)
	case action == rndv.FailRefused:
		p.onRefused(c.ID)
	}
	return err
}

// onRefused convicts a closed member that a send still needs. A refusal can overtake the verdict or the revoke that
// made the member stop early, and that would end the send by itself. Its goodbye follows those, so this waits for it.
func (p *peer) onRefused(id uint64) {
	if !p.departed {
		p.refusals = append(p.refusals, id)
		return
	}
	p.e.later(func() {
		switch t := p.sends[id]; {
		case t == nil || t.Err() != nil:
		case t.r.isUsers():
			t.setAside()
		default:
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
	if t.Carries == wire.CarriesData {
		sent[protocol].bytes += t.r.buffer.Size()
	}
}

// cancel asks for the offer back. The receiver decides, unless forceCancel comes first.
func (t *outgoing) cancel() {
	t.endPromise(nil) // a region must not cross the answer, which may say that the buffer will not be read
	send := t.Cancel()
	if send {
		t.p.control(wire.Control{Kind: wire.KindCancel, ID: t.ID}, nil)
	}
}

// abort ends the send with an error, as soon as the receiver cannot be misled by what it reads from the buffer.
func (t *outgoing) abort(err error) {
	p, id := t.p, t.ID
	t.stopPutting()
	action := t.Abort(err, p.gone(), t.loans.held())
	switch action {
	case rndv.Fail:
		t.end(t.Err())
	case rndv.Withdraw:
		t.retractTicket()
		p.control(wire.Control{Kind: wire.KindWithdraw, ID: id}, nil)
		t.end(t.Err())
	case rndv.WithdrawAndWait:
		p.control(wire.Control{Kind: wire.KindWithdraw, ID: id}, nil)
		p.e.after(cancelGrace, func() {
			if t := p.sends[id]; t != nil {
				t.end(t.Err())
			}
		})
	}
}

func (t *outgoing) end(err error) {
	r := t.r
	t.detach()
	r.finish(err)
}

// detach ends the transfer, and leaves its request to the caller.
func (t *outgoing) detach() {
	p, r := t.p, t.r
	t.unregister()
	p.e.transfers--
	*t = outgoing{put: t.put.reusable()}
	p.e.pools.outgoings.put(t)
	r.out = nil
}
