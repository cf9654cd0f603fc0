package pml

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/wiring"
)

// maxServiceMessage is far above what the largest job needs.
const maxServiceMessage = 64 << 20

// SendControl sends a message to a member's Owner. It is ordered after the envelopes of earlier sends, and is dropped
// if the member has failed. It never waits, so a service that could send without bound has credit of its own.
func (e control) SendControl(member int, service uint8, body []byte) {
	p := e.peer(member)
	if !p.rails.EverConnected() {
		p.whenConnected(e.sendControlLater(member, service, body))
		return
	}
	for ; len(body) > wire.MaxPayload; body = body[wire.MaxPayload:] {
		p.control(wire.Control{Kind: wire.KindService, Code: service, Length: len(body) - wire.MaxPayload}, body[:wire.MaxPayload])
	}
	e.controlHead[0], e.controlHead[1] = byte(wire.KindService), service
	p.post(e.controlHead[:wire.ServiceSize], body)
}

func (e control) sendControlLater(member int, service uint8, body []byte) func() {
	kept := slices.Clone(body)
	return func() { e.SendControl(member, service, kept) }
}

// SendControlLazy is SendControl for news that is likely to arrive by other ways too. If there is no link it
// connects lazily, since a dial costs as much as thousands of messages.
func (e control) SendControlLazy(member int, service uint8, body []byte) {
	if p := e.peer(member); p.rails.EverConnected() {
		e.SendControl(member, service, body)
	} else if !p.gone() {
		p.unconnected = append(p.unconnected, e.sendControlLater(member, service, body))
		e.connectLazy(member)
	}
}

func (p *peer) onService(c *wire.Control, payload []byte) error {
	if c.Length > maxServiceMessage-len(p.partialService)-len(payload) {
		return wire.ErrMalformed
	}
	queue, body := &p.e.services, p.partialService
	switch {
	case c.Length > 0:
		p.partialService = append(slices.Grow(body, min(len(payload)+c.Length, keptServiceBytes)), payload...)
		return nil
	case body != nil:
		body, p.partialService = append(body, payload...), nil
	case c.Code == queue.offered && queue.taker != nil && !p.e.hasDeferred && !p.gone() && queue.taker.Take(p.id, payload):
		return nil
	default:
		body = queue.keep(payload)
	}
	queue.Push(serviceMessage{p, c.Code, body})
	p.e.later(p.e.deliverService)
	return nil
}

// serviceMessage is a message from a peer's SendControl that waits to be given to the Owner.
type serviceMessage struct {
	from    *peer
	service uint8
	body    []byte
}

// serviceQueue keeps the messages' bodies in one buffer, which is used again once all have been delivered.
type serviceQueue struct {
	fifo.Queue[serviceMessage]
	bodies []byte
	// taker is offered the messages of one service that would be the next thing done anyway.
	taker   wiring.Taker
	offered uint8
}

// OfferFirst spares a service's messages the queue when it can. Only one service has that at a time.
func (e control) OfferFirst(service uint8, to wiring.Taker) {
	e.services.offered, e.services.taker = service, to
}

// keptServiceBytes is the most memory that the bodies hold on to.
const keptServiceBytes = 2 << 20

func (l *serviceQueue) keep(body []byte) []byte {
	if len(l.bodies)+len(body) > cap(l.bodies) {
		l.bodies = make([]byte, 0, min(2*(cap(l.bodies)+len(body)), keptServiceBytes))
	}
	l.bodies = append(l.bodies, body...)
	return slices.Clip(l.bodies[len(l.bodies)-len(body):])
}

func (e *Engine) deliverNextService() {
	m := e.services.Pop()
	if !m.from.gone() {
		e.cfg.Owner.Received(m.from.id, m.service, m.body)
	}
	if e.services.Len() == 0 {
		e.services.bodies = e.services.bodies[:0]
	}
}
