package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// A sender that gives up picks the outcome without the receiver. Either it retracts the message, which the
// receiver then cannot complete, or it keeps a copy from which the transfer goes on, and has succeeded.
// The offer's wire.Guard says what stops the receiver.

// enlist gives the transfer a new id, and the best guard that there is.
func (t *outgoing) enlist() {
	p := t.p
	switch r := p.primary; {
	case r != nil && r.Referee != nil && p.ticketed < wire.Tickets:
		for p.tickets[p.nextID%wire.Tickets] {
			p.nextID++
		}
		p.tickets[p.nextID%wire.Tickets] = true
		p.ticketed++
		t.guard, t.judge = wire.ByTicket, r
	case t.r.Listener == nil:
		t.guard = wire.ByConsent
	default:
		t.guard = wire.Unguarded
	}
	t.id = p.nextID
	p.nextID++
	p.sends[t.id] = t
}

// delist ends all use of the buffer under the transfer's id.
func (t *outgoing) delist() {
	p := t.p
	t.leaveBuffer()
	delete(p.sends, t.id)
	if t.judge != nil {
		p.tickets[t.id%wire.Tickets], t.judge = false, nil
		p.ticketed--
	}
}

func (t *outgoing) leaveBuffer() {
	t.stopPutting()
	t.loans.end()
	t.loans, t.exposed = nil, false
	for _, rail := range t.p.rails {
		rail.link.Release(t.id)
	}
}

// retractable reports that the receiver needs something more of this end. A ticket always allows a try.
func (t *outgoing) retractable() bool {
	return t.guard == wire.ByTicket || !t.asked || t.unsent > 0 || t.putting
}

// voidTicket reports false if the receiver has been quicker.
func (t *outgoing) voidTicket() bool {
	return t.judge == nil || t.judge.broken || t.judge.Referee.Retract(t.id)
}

func (t *outgoing) giveUp() {
	switch {
	case t.err != nil:
	// A receive or a probe that has matched should get its message, if that is cheap.
	case !t.retractable(), t.matched && !t.exposed && t.r.buffer.Size()+messageOverhead <= spareBudget-t.p.e.pools.spare:
		t.keep()
	default:
		t.retract()
	}
}

func (t *outgoing) retract() {
	if !t.voidTicket() {
		// The answer, which would name the protocol, has not come.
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

// keeper is the task that copies a message, while its transfer goes on.
type keeper struct {
	request Request
	share   buffered
	data    []byte
	copied  int
	until   time.Duration
}

func (t *outgoing) keep() {
	e, size := t.p.e, t.r.buffer.Size()
	k := &keeper{request: t.r.handle(), share: buffered{&e.pools.spare, size + messageOverhead}, until: e.now() + grace}
	e.pools.spare += k.share.held
	control{e}.Aside(func() { k.data = make([]byte, size) }, func() { control{e}.InPieces(k.step) })
}

func (k *keeper) step() bool {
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

// takeOver leaves the transfer to a request that nobody waits for, as Bsend's is.
func (k *keeper) takeOver(r *request) {
	t, op := r.out, r.Op
	t.leaveBuffer()
	op.Listener = &k.share
	heir := r.c.newRequest(&op)
	heir.buffer, heir.out = datatype.Bytes(k.data), t
	heir.begin(sending)
	t.r, t.canceled, r.out = heir, false, nil
	r.finish(nil)
}

// onAsk consents to a delivery. A message that went with its offer needs nothing more of this end.
func (p *peer) onAsk(id uint64) {
	t := p.sends[id]
	if t == nil || t.err != nil {
		return
	}
	t.matched, t.asked = true, true
	if p.control(wire.Control{Kind: wire.KindConsent, ID: id}, nil); t.carried {
		t.count(eagerProtocol(t.r.buffer.Size()), 0)
		t.end(nil)
	}
}

// onRewind starts a transfer afresh. A new id keeps what is still on its way from counting.
func (p *peer) onRewind(id uint64) {
	t := p.sends[id]
	if t == nil || t.err != nil {
		return
	}
	t.delist()
	t.enlist()
	t.matched, t.asked, t.unsent = true, false, 0
	p.control(wire.Control{Kind: wire.KindRenew, Code: uint8(t.guard), ID: id, Offset: int(t.id)}, nil)
}
