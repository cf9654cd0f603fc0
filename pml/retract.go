package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// A canceled send whose receiver does not answer picks its outcome alone. Either it retracts the message, which
// the receiver then cannot complete, or it succeeds by keeping a copy from which the transfer goes on. The offer's
// wire.Guard says what stops the receiver from completing a retracted message.

// register gives the transfer a new id, and the strongest guard available.
func (t *outgoing) register() {
	p := t.p
	switch r := p.rails.Primary; {
	case r != nil && r.Referee != nil && p.ticketed < wire.Tickets:
		for p.tickets[p.nextID%wire.Tickets] {
			p.nextID++
		}
		p.tickets[p.nextID%wire.Tickets] = true
		p.ticketed++
		t.guard, t.refereeRail = wire.ByTicket, r
	case t.r.Listener == nil:
		t.guard = wire.ByConsent
	default:
		t.guard = wire.Unguarded
	}
	t.id = p.nextID
	p.nextID++
	p.sends[t.id] = t
}

// unregister ends all use of the buffer under the transfer's id.
func (t *outgoing) unregister() {
	p := t.p
	t.leaveBuffer()
	delete(p.sends, t.id)
	if t.refereeRail != nil {
		p.tickets[t.id%wire.Tickets], t.refereeRail = false, nil
		p.ticketed--
	}
}

func (t *outgoing) leaveBuffer() {
	t.stopPutting()
	t.loans.end()
	t.loans, t.exposed = nil, false
	for _, rail := range t.p.rails.All {
		rail.link.Release(t.id)
	}
}

// retractable reports that the receiver cannot complete the message without this end. With a ticket the referee
// decides, so it is always worth a try.
func (t *outgoing) retractable() bool {
	return t.guard == wire.ByTicket || !t.asked || t.unsent > 0 || t.putting
}

// retractTicket reports false if the receiver has already claimed the delivery.
func (t *outgoing) retractTicket() bool {
	return t.refereeRail == nil || t.refereeRail.IsBroken() || t.refereeRail.Referee.Retract(t.id)
}

func (t *outgoing) forceCancel() {
	switch {
	case t.err != nil:
	// A receive or a probe that has matched should get its message, if that is cheap.
	case !t.retractable(), t.matched && !t.exposed && t.r.buffer.Size()+messageOverhead <= spillBudget-t.p.e.pools.spilled:
		t.keepCopy()
	default:
		t.retract()
	}
}

func (t *outgoing) retract() {
	if !t.retractTicket() {
		// The message was delivered, but the FIN that names the protocol has not come.
		protocol := cost.Copy
		if t.carried {
			protocol = eagerProtocol(t.r.buffer.Size())
		}
		t.count(protocol, 0)
		t.end(nil)
		return
	}
	t.stopPutting()
	t.p.control(wire.Control{Kind: wire.KindRetract, ID: t.id}, nil)
	t.end(fault.ErrCanceled)
}

// copier is the task that copies a send's buffer while the transfer goes on.
type copier struct {
	request Request
	share   buffered
	data    []byte
	copied  int
	until   time.Duration
}

func (t *outgoing) keepCopy() {
	e, size := t.p.e, t.r.buffer.Size()
	k := &copier{request: t.r.handle(), share: buffered{&e.pools.spilled, size + messageOverhead}, until: e.now() + cancelGrace}
	e.pools.spilled += k.share.held
	control{e}.Aside(func() { k.data = make([]byte, size) }, func() { control{e}.InPieces(k.step) })
}

func (k *copier) step() bool {
	switch r := k.request.r; {
	case k.request.spent() || r.state != sending || r.out.err != nil:
	case k.copied == len(k.data):
		k.takeOver(r)
		return false
	case r.e.now() > k.until && r.out.retractable():
		r.out.retract()
	default:
		piece := k.data[k.copied:min(len(k.data), k.copied+r.buffer.Piece())]
		r.buffer.Pack(piece, k.copied)
		k.copied += len(piece)
		return true
	}
	*k.share.account -= k.share.held
	return false
}

// takeOver moves the transfer to the copy, under a new request that nobody waits for, and completes the old one.
func (k *copier) takeOver(r *request) {
	t, op := r.out, r.Op
	t.leaveBuffer()
	op.Listener = &k.share
	successor := r.c.newRequest(&op)
	successor.buffer, successor.out = datatype.Bytes(k.data), t
	successor.setState(sending)
	t.r, t.canceled, r.out = successor, false, nil
	r.finish(nil)
}

// onAsk consents to a delivery. If the data went with the RTS, that completes the send.
func (p *peer) onAsk(id uint64) {
	t := p.sends[id]
	if t == nil || t.err != nil {
		return
	}
	t.matched, t.asked = true, true
	p.control(wire.Control{Kind: wire.KindConsent, ID: id}, nil)
	if t.carried {
		t.count(eagerProtocol(t.r.buffer.Size()), 0)
		t.end(nil)
	}
}

// onRewind restarts a transfer under a new id, so that the receiver ignores chunks that are still on tsuccessor way.
func (p *peer) onRewind(id uint64) {
	t := p.sends[id]
	if t == nil || t.err != nil {
		return
	}
	t.unregister()
	t.register()
	t.matched, t.asked, t.unsent = true, false, 0
	p.control(wire.Control{Kind: wire.KindRenew, Code: uint8(t.guard), ID: id, Offset: int(t.id)}, nil)
}
