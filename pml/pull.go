package pml

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
)

// Between two devices on one host the receiver's copies straight from the sender's. That is a get, with the same
// rule: the sender may take its buffer back at any time, by retracting the ticket, which the receiver looks at after
// its copy. No peer ever writes to this member's device, and no stream waits for a peer.

// pullBytes is the most that is pulled by one copy, which an abort has to wait for.
const pullBytes = 256 << 20

func (t *outgoing) canShare() bool {
	return t.r.staging != nil && t.r.staging.extent.Shared() && t.Guard == wire.ByTicket
}

// onShare answers a request for the handle, once the buffer holds the message. An empty answer is a refusal.
func (t *outgoing) onShare() {
	if !t.canShare() {
		t.p.control(wire.Control{Kind: wire.KindHandle, ID: t.ID}, nil)
		return
	}
	t.r.staging.owesHandle = true
	t.resumeStaging()
}

func (t *outgoing) sendHandle() {
	s := t.r.staging
	s.owesHandle, t.Carries = false, wire.CarriesRegion
	t.p.control(wire.Control{Kind: wire.KindHandle, ID: t.ID}, s.extent.Handle())
}

// retractShared precedes the closing of a link. Its seal stops a get of host memory, but a device does not look at it.
func (p *peer) retractShared(r *rail) {
	for _, t := range p.sends {
		if t.refereeRail == r && t.r.staging != nil {
			r.Referee.Retract(t.ID)
		}
	}
}

func (t *incoming) pulls() bool { return t.r.staging != nil && t.Protocol == cost.Get }

func (t *incoming) askForHandle() {
	t.r.staging.awaitsHandle = true
	t.m.from.control(wire.Control{Kind: wire.KindCTS, Code: wire.Share, ID: t.m.offer.ID}, nil)
}

func (p *peer) onHandle(id uint64, handle []byte) error {
	m := p.offers[id]
	if m == nil || m.transfer == nil {
		return nil
	}
	t, e := m.transfer, p.e
	s := t.r.staging
	if s == nil || !s.awaitsHandle {
		return wire.ErrMalformed
	}
	s.awaitsHandle = false
	if len(handle) == 0 {
		t.stageInstead()
		return nil
	}
	attempt := s.attempt
	return s.extent.Device().Import(handle, func(source accel.Extent, err error) {
		e.Lock()
		defer e.Unlock()
		if err == nil && s.attempt == attempt && source.Size() >= t.Size && accel.Aligned(source, s.extent) {
			t.pull(source, 0)
			return
		}
		if err == nil {
			source.End()
		}
		if s.attempt == attempt {
			t.stageInstead()
		}
	})
}

func (t *incoming) stageInstead() {
	t.Protocol = cost.Copy
	t.r.e.counters.fallbacks[cost.Get][cost.Copy]++
	t.r.traceStep("fallback", cost.Copy, nil)
	t.askForPieces()
}

// pull copies the message from an offset on, and ends the use of its source.
func (t *incoming) pull(source accel.Extent, from int) {
	r, s, attempt := t.r, t.r.staging, t.r.staging.attempt
	part := span.Span{Start: from, End: min(t.Size, from+pullBytes)}
	r.deviceCopy(s.extent.Part(part.Start, part.End), source.Part(part.Start, part.End), func() {
		if s.attempt == attempt && part.End < t.Size {
			t.pull(source, part.End)
		} else {
			source.End()
		}
		if s.attempt == attempt {
			t.arrived(cost.Get, part)
		} else {
			r.resumeStaging()
		}
	})
}
