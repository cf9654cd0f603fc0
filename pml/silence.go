package pml

import (
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/pml/internal/railset"
)

// This file notices a rail that has stopped answering. The rules are in railset's silence.go.

// sweep sends a delayed acknowledgement, and looks for one that is owed.
func (r *rail) sweep() {
	if r.Lossless || r.IsBroken() {
		return
	}
	p := r.p
	r.ackNow()
	p.noteUse()
	// A receiver sends nothing until the last chunk, and would learn only then that its stream is cut. An empty
	// grant of credit gives the rail something to acknowledge.
	probing := r == p.rails.Primary && p.fetching > 0
	if probing && !r.Heard() && !p.stream.Outstanding() {
		p.control(wire.Control{Kind: wire.KindCredit}, nil)
	}
	health := p.rails.Sweep(r, p.stream.Acked(), p.stream.Posted())
	switch health {
	case railset.Quiet, railset.Healthy:
		p.updateReach()
	case railset.Stalling:
		p.e.later(p.connect)
	case railset.Dead:
		r.Broken(errStalled)
	case railset.Silent:
	}
	if health != railset.Quiet || probing {
		p.e.needSweep()
		p.sendEchoRequests()
	}
}

func (p *peer) sendEchoRequests() {
	for _, r := range p.rails.All {
		if r.EchoDue() {
			p.markDirty()
		}
	}
}

// acknowledge sends the link the acknowledgement and the request for an echo that are due, as far as it has room.
func (r *rail) acknowledge() {
	if r.reader.AckDue() {
		ack := wire.Control{Kind: wire.KindAck, ID: r.p.stream.Received(), Offset: r.chunkBytes}
		if r.reader.OwesEcho() {
			ack.Code = wire.Echoed
		}
		if r.sendControl(ack) {
			r.reader.AckSent()
		}
	}
	if r.EchoDue() && r.sendControl(wire.Control{Kind: wire.KindEcho}) {
		r.EchoSent()
		r.p.e.needSweep() // a shunned rail now owes something
	}
}

// onEchoRequest also acknowledges on the other rails, since the peer is in doubt about one of them.
func (r *rail) onEchoRequest() {
	r.reader.OweEcho()
	r.p.markDirty()
	for _, other := range r.p.rails.All {
		other.ackNow()
	}
}

func (r *rail) onAck(ack *wire.Control) error {
	p, echo, before := r.p, ack.Code == wire.Echoed, r.p.stream.Acked()
	p.stream.Acknowledge(ack.ID)
	if p.stream.Acked() != before && p.rails.Primary != nil {
		p.rails.StreamAcked(r, p.stream.Acked(), echo)
	}
	p.completeFlushed(p.stream.Acked())
	if r.NoteAck() {
		p.onRailRecovered(r)
	}
	err := r.onChunksAcked(ack.Offset)
	if echo && err == nil {
		p.onEcho(r)
	}
	return err
}

func (p *peer) onEcho(r *rail) {
	for _, late := range p.rails.Echoed(r, p.stream.Acked() != p.stream.Sent()) {
		late.traffic.shuns++
		p.e.cfg.Logger.Info("rail shunned", append(late.fields(), zap.String("for", r.Local))...)
		if late == p.rails.Primary {
			p.stream.Lose()
			p.setPrimary(r)
		}
	}
	p.choosePrimary()
	p.sendEchoRequests()
}

// onRailRecovered follows an answer on a rail that was shunned or stalled.
func (p *peer) onRailRecovered(r *rail) {
	p.stopReplacing(r)
	p.choosePrimary()
	p.e.later(p.updateReach)
}
