package pml

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// shortcut is a Context as a wiring.Shortcut.
type shortcut struct{ *Context }

// TrySend implements wiring.Shortcut.
func (c shortcut) TrySend(data []byte, rank, tag int, signature uint32) bool {
	e := c.e
	p := e.known(c.members[rank])
	if p == nil || !p.isExpress() || len(data) > wire.MaxPayload || !p.hasCredit(len(data)) ||
		!c.isOpen() || len(c.failures) > 0 || e.cfg.Trace != nil || p.isUnheard() || p.diverts(len(data)) {
		return false
	}
	envelope := wire.Envelope{Context: c.id, Source: uint32(c.rank), Tag: uint32(tag), Meta: signature, Space: uint8(p2p.Collective)}
	envelope.Encode(&e.envelopeHead, wire.KindEager)
	if !p.sendExpress(e.envelopeHead[:], data) {
		return false
	}
	p.stream.Credit.Spend(len(data))
	e.counters.sent[eagerProtocol(len(data))].count(len(data))
	return true
}

// awaited is a receive that is in no queue, because it lasts only as long as its caller polls and keeps the lock.
type awaited struct {
	from     *peer // nil when there is none
	c        *Context
	envelope wire.Envelope
	buffer   []byte
}

// TryReceive implements wiring.Shortcut.
func (c shortcut) TryReceive(buffer []byte, rank, tag int, signature uint32) bool {
	e := c.e
	p := e.known(c.members[rank])
	if p == nil || !p.isExpress() || e.cfg.Trace != nil {
		return false
	}
	a := &e.awaited
	a.from, a.c, a.buffer = p, c.Context, buffer
	a.envelope = wire.Envelope{Context: c.id, Source: uint32(rank), Tag: uint32(tag), Meta: signature, Space: uint8(p2p.Collective)}
	e.notePolling()
	for spent, changed := 0, true; a.from != nil && spent < spinUnits; {
		if changed && (c.Gate(p2p.Collective) != nil || a.isBehind()) {
			break
		}
		var units int
		changed, units = e.pollRound(p)
		spent += units
		if e.contenders.Load() > 0 || e.idle.IsSpinning() || e.idle.Oversubscribed() {
			break // others need the lock or the core
		}
	}
	received := a.from == nil
	a.from, a.c, a.buffer = nil, nil, nil
	return received
}

// isBehind reports that the message, or something in its place, is already among the unexpected.
func (a *awaited) isBehind() bool {
	queue := &a.c.unexpected[p2p.Collective]
	return queue.Len() > 0 && queue.Find(key(int(a.envelope.Source), int(a.envelope.Tag))) != nil
}

// take stores an eager message of the awaited peer, and reports true, if it is exactly the one.
func (a *awaited) take(envelope *wire.Envelope, payload []byte) bool {
	if *envelope != a.envelope || len(payload) != len(a.buffer) || a.isBehind() {
		return false
	}
	datatype.CopySmall(a.buffer, payload)
	a.c.e.counters.received[eagerProtocol(len(payload))].count(len(payload))
	a.from.returnCredit(len(payload))
	a.from = nil
	return true
}
