package pml

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/match"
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

	// whole is set when all the data is here. That took credit, unless it was spilled.
	whole, spilled bool
	data           []byte
	unpacked       int

	// offered is set when the sender waits for an answer.
	offered, attended, exposed bool
	// withdrawn is set when the sender has given up. The message keeps its place, so that a later one
	// cannot overtake it, until the revoke or verdict that stopped the sender is known here too.
	withdrawn        bool
	retracted        bool
	guard            wire.Guard
	asked, consented bool
	id               uint64
	region           wire.Region
	transfer         *incoming

	// matched stays set when a match is undone: the sender may have counted on it.
	matched, claimed bool
	taker            *request
	place, wildPlace match.Entry[Message] // in the line
	matchedAt        uint64
	waiting          bool

	unwinding, retrying bool
	abandoned           bool // a receive has given up on it
	rewound             bool // it waits for a new id
}

func (p *peer) newMessage(c *Context, envelope *wire.Envelope, size int) *Message {
	m := p.e.pools.messages.get()
	m.envelope, m.c, m.from, m.order, m.arrivedAt, m.size = *envelope, c, p, p.received, c.stamp(), size
	return m
}

func (m *Message) hold(payload []byte) {
	m.whole = true
	if len(payload) > 0 {
		m.data = m.c.e.pools.buffer(len(payload))
		copy(m.data, payload)
	}
}

// answer tells the sender of an offer that its buffer is no longer needed.
func (m *Message) answer(outcome wire.Outcome, protocol cost.Protocol) {
	if m.offered {
		m.from.control(wire.Control{Kind: wire.KindFIN, Code: outcome, ID: m.id, Length: int(protocol)}, nil)
	}
}

func (m *Message) forgetOffer() {
	if m.offered {
		m.offered = false
		delete(m.from.offers, m.id)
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
	m.leaveLine()
	m.forgetOffer()
	if m.spilled {
		p.e.pools.spare -= m.size
	} else if m.whole {
		p.repay(m.size + messageOverhead)
		if m.data != nil {
			p.e.pools.freeBuffer(m.data)
		}
	}
	*m = Message{}
	p.e.pools.messages.put(m)
}

// take starts to receive a message that has left the queue.
func (r *request) take(m *Message) {
	if m.whole && !m.offered && !m.spilled && r.claim == nil && (m.claimed || !r.mustWait(m.envelope.Source)) {
		r.deliver(&m.envelope, m.data)
		m.release()
		return
	}
	m.taker, m.matched, r.message = r, true, m
	r.source, r.Rank = r.Rank, int(m.envelope.Source)
	r.begin(receiving)
	if r.linesUp() && !m.claimed {
		m.lineUp(r.Tag < 0)
	}
	m.advance()
}

// advance takes a match as far as it can go now. It follows whatever the match may have been waiting for.
func (m *Message) advance() {
	switch r := m.taker; {
	case r == nil || m.unwinding:
	case r.claim != nil && r.claim.probes:
		if !m.waits() {
			m.handOver()
		}
	case m.transfer != nil:
		m.transfer.review()
	case r.claim != nil && !r.findBuffer(m.size):
	case m.whole:
		if !m.waits() && m.isSettled(true) {
			m.unpack()
		}
	case !m.withdrawn && !m.rewound:
		r.pull(m)
	}
}

// isSettled makes sure that the sender cannot retract the message, all of whose data is here. unaided says
// that the sender does not know so. If it reports false, the sender's next word decides.
func (m *Message) isSettled(unaided bool) bool {
	switch p := m.from; {
	case !m.offered:
	case m.guard == wire.ByTicket && (p.judge == nil || p.judge.broken):
		return m.whole
	case m.guard == wire.ByTicket:
		return p.judge.Referee.Deliver(m.id)
	case m.guard == wire.ByConsent && unaided && !m.consented && !p.gone():
		if !m.asked {
			m.asked = true
			p.control(wire.Control{Kind: wire.KindAsk, ID: m.id}, nil)
		}
		return false
	}
	return true
}

// isVoid reports that the sender has its buffer back, though its word of that has not come.
func (m *Message) isVoid() bool {
	judge := m.from.judge
	return m.guard == wire.ByTicket && judge != nil && !judge.broken && judge.Referee.Retracted(m.id)
}

func (p *peer) onConsent(id uint64) {
	if m := p.offers[id]; m != nil {
		if m.consented = true; m.whole {
			m.forgetOffer()
		}
		m.advance()
	}
}

// unpack delivers a whole message. One that was spilled is long, and goes in pieces.
func (m *Message) unpack() {
	r := m.taker
	if !m.spilled {
		m.answer(wire.Delivered, eagerProtocol(m.size))
		m.conclude(r.fill(&m.envelope, m.data))
		return
	}
	end := min(m.size, r.buffer.Size(), m.unpacked+r.buffer.Piece())
	r.buffer.Unpack(m.data[m.unpacked:end], m.unpacked)
	if m.unpacked = end; end < min(m.size, r.buffer.Size()) {
		control{r.e}.InPieces(func() bool { m.advance(); return false })
		return
	}
	_, err := r.matched(&m.envelope, m.size)
	m.conclude(err)
}

// conclude ends a message and its receive.
func (m *Message) conclude(err error) {
	r := m.taker
	m.release()
	r.message = nil
	r.finish(err)
}

// abort ends the receive, once the sender cannot be writing to its buffer.
func (m *Message) abort(err error) {
	if t := m.transfer; t != nil && !t.spills() {
		t.abort(err)
	} else {
		m.conclude(err)
	}
}
