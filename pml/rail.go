package pml

import (
	"fmt"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/pml/internal/stream"
	"github.com/muster-ft/muster/transport"
)

const (
	// A rail that owes an acknowledgement and stays silent for this many sweeps has stalled. Counting
	// sweeps, not time, keeps a rank that was itself paused from blaming its rails.
	stallSweeps = 20
)

// rail is one link to a peer, and that link's transport.Sink.
type rail struct {
	p    *peer
	link transport.Link
	mesh.Path
	transport.Traits
	dialed    bool
	parker    transport.Parker
	direct    transport.Direct
	traffic   *traffic
	rdmaQueue []*rdmaOp // those that want its Lender, which serves one at a time

	broken  bool // nothing more is accepted from it
	isReady bool

	reader     stream.Reader
	chunkBytes int // received in all

	heard        bool // since the last sweep
	everReceived bool // anything has ever arrived
	silence      int
	stalled      bool

	stripe
}

func (r *rail) send(head, payload []byte) bool {
	if !r.link.Send(head, payload) {
		return false
	}
	r.traffic.countSent(len(head) + len(payload))
	r.loopBack()
	return true
}

// loopBack has the self link polled, since nothing else would.
func (r *rail) loopBack() {
	if r.p.id == r.p.e.cfg.Member {
		r.Ready()
	}
}

func (r *rail) sendControl(c wire.Control) bool {
	c.Encode(&r.p.e.controlHead)
	return r.send(r.p.e.controlHead[:], nil)
}

// Ready implements transport.Sink.
func (r *rail) Ready() {
	if !r.isReady {
		r.isReady = true
		r.p.e.ready.Push(r)
		r.p.e.hasDeferred = true
	}
}

func (r *rail) onReady() {
	r.isReady = false
	if r.broken {
		return
	}
	// A link in memory is polled with the others; polling it here could go on for as long as its peer sends.
	if r.parker == nil {
		r.link.Poll()
	}
	r.full = false
	r.p.markDirty()
	r.p.resumeStriping()
	r.resumeRDMA()
}

// Broken implements transport.Sink.
func (r *rail) Broken(err error) {
	if !r.broken {
		r.broken = true
		r.p.e.later(func() { r.p.onRailBroken(r, err) })
	}
}

// Frame implements transport.Sink.
func (r *rail) Frame(head, payload []byte) {
	if r.broken {
		return
	}
	r.traffic.countReceived(len(head) + len(payload))
	p, kind := r.p, wire.Kind(head[0])
	if r.Lossless && p.stream.Expects(&r.reader) && p.deliverExpress(head, payload) {
		p.stream.Accept(&r.reader)
		return
	}
	var fresh bool
	var err error
	if kind.Sequenced() {
		fresh, err = p.stream.Arrive(&r.reader)
		if err == nil && !r.Lossless {
			r.oweAck(len(head) + len(payload))
		}
	} else {
		err = r.onLinkFrame(head)
	}
	if fresh {
		err = p.dispatch(kind, head, payload)
	}
	if err != nil {
		if fresh {
			p.stream.Reject()
		}
		r.Broken(fmt.Errorf("%w: %w", transport.ErrCorrupt, err))
	}
}

func (p *peer) dispatch(kind wire.Kind, head, payload []byte) error {
	switch kind {
	case wire.KindEager:
		if p.partial.begun() {
			return p.onLastFragment(head, payload)
		}
		return p.onEager(head, payload)
	case wire.KindAnnounce:
		return p.onAnnounce(head, payload)
	case wire.KindRTS:
		return p.onRTS(head, payload)
	}
	var c wire.Control
	if err := c.Decode(head); err != nil {
		return err
	}
	switch c.Kind {
	case wire.KindCTS:
		return p.onCTS(&c)
	case wire.KindPut:
		return p.onPut(&c, payload)
	case wire.KindPutDone:
		return p.onPutDone(&c)
	case wire.KindFIN:
		return p.onFIN(&c)
	case wire.KindService:
		return p.onService(&c, payload)
	case wire.KindFragment:
		return p.onFragment(payload)
	case wire.KindRenew:
		return p.onRenew(&c)
	case wire.KindRetract:
		p.onRetract(c.ID)
	case wire.KindAsk:
		p.onAsk(c.ID)
	case wire.KindConsent:
		p.onConsent(c.ID)
	case wire.KindRewind:
		p.onRewind(c.ID)
	case wire.KindCancel:
		p.onCancel(c.ID)
	case wire.KindWithdraw:
		p.onWithdraw(c.ID)
	case wire.KindHalt:
		p.onHalt(c.ID)
	case wire.KindCredit:
		p.stream.Credit.Grant(c.Length)
	case wire.KindForget:
		for _, r := range p.rails {
			if r.direct != nil {
				r.direct.Forget(c.ID)
			}
		}
	}
	return nil
}

func (r *rail) onLinkFrame(head []byte) error {
	var c wire.Control
	if err := c.Decode(head); err != nil {
		return err
	}
	r.heard, r.everReceived = true, true
	p := r.p
	if c.Kind == wire.KindAck {
		p.stream.Acknowledge(c.ID)
		p.completeFlushed(p.stream.Acked())
		return r.onChunksAcked(c.Offset)
	}
	// The sender keeps no copy of what it gave a lossless link, so that has to be read first.
	for _, other := range p.rails {
		for c.ID > p.stream.Received() && other != r && other.Lossless && !other.broken && other.link.Poll() {
		}
	}
	if err := p.stream.Resume(&r.reader, c.ID); err != nil {
		return err
	}
	// The peer has found that rail dead, and finding it out again here would take as long once more.
	if c.Code == wire.FailedOver && p.inbound == p.primary && p.sameTier(r) {
		p.setPrimary(r)
	}
	p.inbound = r
	if r.Referee != nil && p.refereeRail == nil {
		p.refereeRail = r
	}
	return nil
}

// oweAck has n bytes acknowledged: at the next sweep, or at once if many are waiting.
func (r *rail) oweAck(n int) {
	r.heard = true
	first, many := r.reader.Owe(n)
	if first {
		r.p.e.needSweep()
	}
	if many {
		r.ackNow()
	}
}

func (r *rail) ackNow() {
	if r.reader.RequestAck() {
		r.p.markDirty()
	}
}

func (r *rail) acknowledge() {
	if r.reader.AckDue() && r.sendControl(wire.Control{Kind: wire.KindAck, ID: r.p.stream.Received(), Offset: r.chunkBytes}) {
		r.reader.AckSent()
	}
}

// sweep acknowledges, and notices a rail that swallows what it is given.
func (r *rail) sweep() {
	if r.Lossless || r.broken {
		return
	}
	p := r.p
	r.ackNow()
	// A receiver has nothing to say until the last chunk, and should not learn only then that its stream is cut.
	probing := r == p.primary && p.fetching > 0
	if probing && !r.heard && !p.stream.Outstanding() {
		p.control(wire.Control{Kind: wire.KindCredit}, nil)
	}
	waiting := r.unackedChunks.Len() > 0 || r == p.primary && p.stream.Outstanding()
	if r.heard || !waiting {
		r.silence, r.stalled = 0, false
		p.updateReach()
	} else {
		r.silence++
		if r.silence >= stallSweeps && !r.stalled {
			p.e.later(func() { p.onRailStalled(r) })
		}
	}
	r.heard = false
	if waiting || probing {
		p.e.needSweep()
	}
}
