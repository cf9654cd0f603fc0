package pml

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
)

// maxServiceMessage is far above what the largest job needs.
const maxServiceMessage = 64 << 20

// SendControl sends a message to a member's Owner. It is ordered after the envelopes of earlier sends, and is dropped
// if the member has failed. It never waits, so a service that could send without bound has credit of its own.
func (e control) SendControl(member int, service uint8, body []byte) {
	p := e.peer(member)
	if !p.connected {
		p.whenConnected(e.retell(member, service, body))
		return
	}
	for more := true; more; more = len(body) > 0 {
		n := min(len(body), wire.MaxPayload)
		p.control(wire.Control{Kind: wire.KindService, Code: service, Length: len(body) - n}, body[:n])
		body = body[n:]
	}
}

func (e control) retell(member int, service uint8, body []byte) func() {
	kept := slices.Clone(body)
	return func() { e.SendControl(member, service, kept) }
}

// SendControlLazy is SendControl for news that is likely to arrive by other ways. It makes no link in a hurry, since that
// costs as much as thousands of messages.
func (e control) SendControlLazy(member int, service uint8, body []byte) {
	if p := e.peer(member); p.connected {
		e.SendControl(member, service, body)
	} else if !p.gone() {
		p.unconnected = append(p.unconnected, e.retell(member, service, body))
		e.want(member)
	}
}

func (p *peer) onService(c *wire.Control, payload []byte) error {
	if c.Length > maxServiceMessage-len(p.fragment)-len(payload) {
		return wire.ErrMalformed
	}
	letters, body := &p.e.letters, p.fragment
	switch {
	case c.Length > 0:
		p.fragment = append(slices.Grow(body, min(len(payload)+c.Length, keptLetters)), payload...)
		return nil
	case body != nil:
		body, p.fragment = append(body, payload...), nil
	default:
		body = letters.keep(payload)
	}
	letters.Push(letter{p, c.Code, body})
	p.e.later(p.e.openLetter)
	return nil
}

// letter is a service message that waits for its turn among the events.
type letter struct {
	from    *peer
	service uint8
	body    []byte
}

// letters keep their bodies in one buffer, which is used again once all have been delivered.
type letters struct {
	fifo.Queue[letter]
	bodies []byte
}

// keptLetters is the most memory that the bodies hold on to.
const keptLetters = 2 << 20

func (l *letters) keep(body []byte) []byte {
	if len(l.bodies)+len(body) > cap(l.bodies) {
		l.bodies = make([]byte, 0, min(2*(cap(l.bodies)+len(body)), keptLetters))
	}
	l.bodies = append(l.bodies, body...)
	return slices.Clip(l.bodies[len(l.bodies)-len(body):])
}

func (e *Engine) deliverLetter() {
	if l := e.letters.Pop(); !l.from.gone() {
		e.cfg.Owner.Received(l.from.id, l.service, l.body)
	}
	if e.letters.Len() == 0 {
		e.letters.bodies = e.letters.bodies[:0]
	}
}
