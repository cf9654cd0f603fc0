package pml

import (
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/rndv"
)

// A canceled send whose receiver does not answer picks its outcome alone. Either it retracts the message, which
// the receiver then cannot complete, or it succeeds by keeping a copy from which the transfer goes on. The offer's
// wire.Guard says what stops the receiver from completing a retracted message.

// register gives the transfer a new id, and the strongest guard available.
func (t *outgoing) register() {
	p, r := t.p, t.p.rails.Primary
	t.ID, t.Guard = p.ids.Take(r != nil && r.Referee != nil, t.r.Listener == nil)
	if t.Guard == wire.ByTicket {
		t.refereeRail = r
	}
	p.sends[t.ID] = t
}

// unregister ends all use of the buffer under the transfer's id.
func (t *outgoing) unregister() {
	p := t.p
	t.leaveBuffer()
	t.endPush()
	delete(p.sends, t.ID)
	p.ids.Free(t.ID, t.Guard)
	t.refereeRail = nil
}

// leaveBuffer ends every use of the send's buffer by a link, a device or the peer.
func (t *outgoing) leaveBuffer() {
	t.stopPutting()
	t.endPromise(nil)
	t.loans.end()
	t.Unexpose()
	if s := t.r.staging; s != nil {
		s.stop()
	}
	for _, rail := range t.p.rails.All {
		rail.link.Release(t.ID)
	}
}

// retractTicket reports false if the receiver has already claimed the delivery.
func (t *outgoing) retractTicket() bool {
	return t.refereeRail == nil || t.refereeRail.IsBroken() || t.refereeRail.Referee.Retract(t.ID)
}

func (t *outgoing) forceCancel() {
	// A copy from a device might have to wait for the caller's kernel.
	switch t.ForceCancel(t.r.staging == nil && t.Size+messageOverhead <= spillBudget-t.p.e.pools.spilled) {
	case rndv.Keep:
		t.keepCopy()
	case rndv.Retract:
		t.retract()
	}
}

func (t *outgoing) retract() {
	if !t.retractTicket() {
		// The message was delivered, but the FIN that names the protocol has not come.
		protocol := cost.Copy
		if t.Carries == wire.CarriesData {
			protocol = eagerProtocol(t.r.buffer.Size())
		}
		t.count(protocol, 0)
		t.end(nil)
		return
	}
	t.stopPutting()
	t.p.control(wire.Control{Kind: wire.KindRetract, ID: t.ID}, nil)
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

func (t *outgoing) newCopier() *copier {
	e := t.p.e
	k := &copier{request: t.r.handle(), share: buffered{&e.pools.spilled, t.Size + messageOverhead}, until: e.now() + cancelGrace}
	e.pools.spilled += k.share.held
	return k
}

func (k *copier) refund() { *k.share.account -= k.share.held }

func (t *outgoing) keepCopy() {
	e, size, k := t.p.e, t.Size, t.newCopier()
	control{e}.Aside(func() { k.data = make([]byte, size) }, func() { control{e}.InPieces(k.step) })
}

func (k *copier) step() bool {
	switch r := k.request.r; {
	case k.request.spent() || r.state != sending || r.out.Err() != nil:
	case !r.out.MayKeep():
		r.out.retract()
	case k.copied == len(k.data):
		k.takeOver(r)
		return false
	case r.e.now() > k.until && r.out.Retractable():
		r.out.retract()
	case r.staging != nil && !r.deviceReady():
		r.e.after(reclaimInterval, func() { k.step() })
		return false
	case r.staging != nil:
		k.copied = len(k.data)
		r.deviceCopy(accel.Host(k.data), r.staging.extent, func() { k.step() })
		return false
	default:
		piece := k.data[k.copied:min(len(k.data), k.copied+r.buffer.Piece())]
		r.buffer.Pack(piece, k.copied)
		k.copied += len(piece)
		return true
	}
	k.refund()
	return false
}

// takeOver moves the transfer to the copy, under a new request that nobody waits for, and completes the old one.
func (k *copier) takeOver(r *request) {
	t, op := r.out, r.Op
	if r.staging != nil {
		t.requeueStaged()
	}
	t.leaveBuffer()
	op.Listener = &k.share
	successor := r.c.newRequest(&op)
	successor.buffer, successor.out = datatype.Bytes(k.data), t
	successor.setState(sending)
	t.r, r.out = successor, nil
	t.Kept()
	r.finish(nil)
}

// onAsk consents to a delivery. If the data went with the RTS, that completes the send.
func (p *peer) onAsk(id uint64) {
	t := p.sends[id]
	if t == nil || !t.OnAsk() {
		return
	}
	p.control(wire.Control{Kind: wire.KindConsent, ID: id}, nil)
	if t.Carries == wire.CarriesData {
		t.count(eagerProtocol(t.r.buffer.Size()), 0)
		t.end(nil)
	}
}

// onRewind restarts a transfer under a new id, so that the receiver ignores chunks that are still on their way.
func (p *peer) onRewind(id uint64, unmatched bool) {
	t := p.sends[id]
	if t == nil || t.Err() != nil {
		return
	}
	t.unregister()
	t.register()
	p.control(wire.Control{Kind: wire.KindRenew, Code: uint8(t.Guard), ID: id, Offset: int(t.ID)}, nil)
	if !unmatched {
		t.Rewind()
	} else if cancel := t.Reoffer(); cancel {
		p.control(wire.Control{Kind: wire.KindCancel, ID: t.ID}, nil)
	}
}
