package pml

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/match"
	"github.com/muster-ft/muster/pml/internal/rndv"
)

// Message is an envelope that has arrived and whose receive has not finished.
type Message struct {
	envelope  wire.Envelope
	c         *Context
	from      *peer
	entry     match.Entry[Message]
	order     uint64 // its place in the sender's stream
	arrivedAt uint64 // its context's stamp
	size      int

	// whole is set when all the data is here. The data is charged to the sender's credit or, if it was fetched by
	// spill, to spillBudget.
	whole, spilled bool
	data           []byte
	unpacked       int

	// offered is set while the sender waits for a FIN, and the message is among its peer's offers.
	offered     bool
	senderWaits bool // in a blocking call, so it can do its share of the copying at once
	offer       rndv.Offer
	region      wire.Region
	memory      cost.Memory // that holds it at the sender
	transfer    *incoming
	pushing     pushing
	stash       []byte

	// matched stays set when a match is undone: the sender may have counted on it.
	matched, claimed      bool
	receive               *request
	orderEntry, wildEntry match.Entry[Message] // in the context's matchOrder
	matchedAt             uint64
	blocked               bool

	unwinding, retrying bool
	abandoned           bool // a receive has given up on it
}

func (p *peer) newMessage(c *Context, envelope *wire.Envelope, size int) *Message {
	m := p.e.pools.messages.get()
	m.envelope, m.c, m.from, m.order, m.arrivedAt, m.size = *envelope, c, p, p.stream.Received(), c.stamp(), size
	return m
}

// hold keeps a copy of the message's data.
func (m *Message) hold(payload []byte) {
	var data []byte
	if len(payload) > 0 {
		data = m.c.e.pools.buffer(len(payload))
		copy(data, payload)
	}
	m.adopt(data)
}

// adopt keeps the data itself, which is nil or from the pool.
func (m *Message) adopt(data []byte) {
	m.whole, m.data = true, data
	m.from.stream.Credit.Hold(m.size)
}

// sendFIN tells the sender of an offer its outcome.
func (m *Message) sendFIN(outcome wire.Outcome, protocol cost.Protocol) {
	if m.offered {
		m.from.control(wire.Control{Kind: wire.KindFIN, Code: outcome, ID: m.offer.ID, Length: int(protocol)}, nil)
	}
}

func (m *Message) forgetOffer() {
	if m.offered {
		m.offered = false
		delete(m.from.offers, m.offer.ID)
	}
}

// release frees all that a message holds.
func (m *Message) release() {
	p := m.from
	if m.entry.Queued() {
		m.entry.Remove()
	}
	if m.transfer != nil {
		m.transfer.stop()
	}
	m.leaveOrder()
	m.forgetOffer()
	m.endPushing(unpushed)
	if m.spilled {
		p.e.pools.spilled -= m.size
	} else if m.whole {
		p.stream.Credit.Release(m.size)
		p.returnCredit(m.size)
		if m.data != nil {
			p.e.pools.freeBuffer(m.data)
		}
	}
	*m = Message{}
	p.e.pools.messages.put(m)
}

// take starts to receive a message that has left the queue.
func (r *request) take(m *Message) {
	if m.whole && !m.offered && !m.spilled && r.takesAtOnce() && (m.claimed || !r.mustWait(m.envelope.Source)) {
		r.deliver(&m.envelope, m.data)
		m.release()
		return
	}
	m.receive, m.matched, r.message = r, true, m
	r.source, r.Rank = r.Rank, int(m.envelope.Source)
	r.setState(receiving)
	if r.isOrdered() && !m.claimed {
		m.enterOrder(r.Tag < 0)
	}
	m.advance()
}

// advance takes a match as far as it can go now. It is called whenever something that could hold the match up has
// changed.
func (m *Message) advance() {
	switch r := m.receive; {
	case r == nil || m.unwinding:
	case r.bufferless != nil && r.bufferless.probes:
		if !m.checkBlocked() {
			m.finishMprobe()
		}
	case m.transfer != nil:
		m.transfer.tryComplete()
	case r.bufferless != nil && !r.findBuffer(m.size):
	case r.staging != nil && !r.deviceReady():
	case m.whole:
		if !m.checkBlocked() && m.upload() && m.commit(true) {
			m.unpack()
		}
	case !m.offer.Serves():
	case m.pushing != unpushed:
		r.takePushed(m)
	case r.staging != nil:
		r.startStaged(m)
	default:
		r.startRendezvous(m)
	}
}

// commit makes sure that the sender can no longer retract the message, all of whose data is here. unaided means
// that the data came without the sender's help, so the sender does not know that it has. If commit reports false,
// the sender's next frame decides.
func (m *Message) commit(unaided bool) bool {
	switch p := m.from; {
	case !m.offered:
	case m.offer.Guard == wire.ByTicket && (p.refereeRail == nil || p.refereeRail.IsBroken()):
		return m.whole
	case m.offer.Guard == wire.ByTicket:
		return p.refereeRail.Referee.Deliver(m.offer.ID)
	case !p.gone():
		deliver, ask := m.offer.MayDeliver(unaided)
		if ask {
			p.control(wire.Control{Kind: wire.KindAsk, ID: m.offer.ID}, nil)
		}
		return deliver
	}
	return true
}

// ticketRetracted reports that the sender has its buffer back, though its KindRetract has not arrived.
func (m *Message) ticketRetracted() bool {
	r := m.from.refereeRail
	return m.offer.Guard == wire.ByTicket && r != nil && !r.IsBroken() && r.Referee.Retracted(m.offer.ID)
}

func (p *peer) onConsent(id uint64) {
	if m := p.offers[id]; m != nil {
		m.offer.OnConsent()
		if m.whole {
			m.forgetOffer()
		}
		m.advance()
	}
}

// unpack delivers a whole message. One that was spilled is long, and goes in pieces.
func (m *Message) unpack() {
	r := m.receive
	if !m.spilled {
		m.sendFIN(wire.Delivered, eagerProtocol(m.size))
		m.finishReceive(r.fill(&m.envelope, m.data))
		return
	}
	end := min(m.size, r.buffer.Size(), m.unpacked+r.buffer.Piece())
	r.buffer.Unpack(m.data[m.unpacked:end], m.unpacked)
	m.unpacked = end
	if end < min(m.size, r.buffer.Size()) {
		control{r.e}.InPieces(func() bool { m.advance(); return false })
		return
	}
	_, err := r.matched(&m.envelope, m.size)
	m.finishReceive(err)
}

// finishReceive ends a message and its receive.
func (m *Message) finishReceive(err error) {
	r := m.receive
	m.release()
	r.message = nil
	r.finish(err)
}

// abort ends the receive, once the sender cannot be writing to its buffer.
func (m *Message) abort(err error) {
	if t := m.transfer; t != nil && !t.spills() {
		t.abort(err)
	} else {
		m.finishReceive(err)
	}
}
