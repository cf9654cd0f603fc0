package pml

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// An eager message that is larger than a frame goes as fragments, with its envelope in the last frame. The first
// fragment carries a copy of the envelope and the size (KindAnnounce). A receive that names the sender and has room
// matches at once, and is filled as the fragments come. Any other matches only when the message is whole, so that
// it never sees one that its sender's death cuts short.

// assembly is the fragmented message that is arriving from a peer.
type assembly struct {
	// data is what has arrived, unless a receive is being filled.
	data []byte

	// receive is not zero once it has matched. It may have been aborted since.
	receive             Request
	size, fits, arrived int
	result              error
}

func (a *assembly) begun() bool { return a.data != nil || a.receive.r != nil }

// sendFragments posts all of a message but its last frame, whose payload it returns.
func (p *peer) sendFragments(envelope *wire.Envelope, b datatype.Buffer) []byte {
	e, step := p.e, wire.MaxPayload
	if b.Size() <= step {
		return e.flatten(b, 0, b.Size())
	}
	r := p.rails.Primary
	if r != nil && r.Cost.Streams {
		step = cost.PipelineChunk
	}
	(&wire.Offer{Envelope: *envelope, Size: b.Size()}).EncodeAnnouncement(&e.rtsHead)
	p.post(e.rtsHead[:], e.flatten(b, 0, step))
	offset := step
	for ; b.Size()-offset > step; offset += step {
		p.control(wire.Control{Kind: wire.KindFragment}, e.flatten(b, offset, step))
		if r != nil && !r.Lossless {
			// The link takes each fragment while that is in the cache, and the receiver can begin.
			p.stream.Drain(r.send)
		}
	}
	return e.flatten(b, offset, b.Size()-offset)
}

func (p *peer) onAnnounce(head, payload []byte) error {
	var offer wire.Offer
	if offer.Decode(head, 0) != nil || offer.Size > cost.MaxEager || len(payload) > offer.Size || p.partial.begun() {
		return wire.ErrMalformed
	}
	_, r, err := p.findReceive(&offer.Envelope)
	if err != nil {
		return err
	}
	if r != nil && r.Rank != p2p.AnySource && r.takesAtOnce() && offer.Size <= r.buffer.Size() && !r.mustWait(offer.Source) {
		r.entry.Remove()
		r.setState(filling)
		p.partial = assembly{receive: r.handle(), size: offer.Size}
		p.partial.fits, p.partial.result = r.matched(&offer.Envelope, offer.Size)
		r.traceStep("protocol", cost.Eager, nil)
	} else {
		p.partial = assembly{data: p.e.pools.buffer(offer.Size)[:0], size: offer.Size}
	}
	return p.onFragment(payload)
}

// target returns the receive that is being filled, or nil if it has ended.
func (a *assembly) target() *request {
	if a.receive.spent() || a.receive.r.state != filling {
		return nil
	}
	return a.receive.r
}

func (p *peer) onFragment(payload []byte) error {
	a := &p.partial
	if !a.begun() || len(payload) > a.size-a.arrived {
		return wire.ErrMalformed
	}
	if a.data != nil {
		a.data = append(a.data, payload...)
	} else if r := a.target(); r != nil && a.arrived < a.fits {
		r.buffer.Unpack(payload[:min(len(payload), a.fits-a.arrived)], a.arrived)
	}
	a.arrived += len(payload)
	return nil
}

// stopFilling cancels a receive that is being filled. What has arrived moves to the assembly, and the message
// matches again when it is whole.
func (p *peer) stopFilling(r *request) {
	size, arrived := p.partial.size, p.partial.arrived
	data := p.e.pools.buffer(size)[:arrived]
	r.buffer.Pack(data, 0)
	p.partial, r.status = assembly{data: data, size: size, arrived: arrived}, p2p.Status{}
	r.finish(fault.ErrCanceled)
}

// onLastFragment is onEager for a message whose start has come.
func (p *peer) onLastFragment(head, payload []byte) error {
	a := &p.partial
	if len(payload) != a.size-a.arrived {
		return wire.ErrMalformed
	}
	if a.data != nil {
		if err := p.onEager(head, append(a.data, payload...), true); err != nil {
			return err
		}
	} else {
		_ = p.onFragment(payload) // its length is right
		if r := a.target(); r != nil {
			p.e.counters.received[cost.Eager].count(a.fits)
			r.finish(a.result)
		}
		p.returnCredit(a.size)
	}
	*a = assembly{}
	return nil
}
