package pml

import (
	"errors"
	"fmt"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/stream"
	"github.com/muster-ft/muster/transport"
)

// rail is one link to a peer, and that link's transport.Sink.
type rail struct {
	p    *peer
	link transport.Link
	railset.Rail
	transport.Traits
	parker  transport.Parker // nil unless the link is polled in memory
	pollSet nic.PollSet      // nil unless it is polled with others, as one
	direct  transport.Direct // nil unless it can get and put
	traffic *traffic
	queue   nic.Queue // nil unless it has a Lender
	flights []flight  // in the queue, the oldest first
	isReady bool      // it is in the engine's ready queue

	reader     stream.Reader
	chunkBytes int // received in all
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

// onReady does what the link's Ready asked for.
func (r *rail) onReady() {
	r.isReady = false
	if r.IsBroken() {
		return
	}
	// A link in memory is polled with the others; polling it here could go on for as long as its peer sends.
	if r.parker == nil {
		r.link.Poll()
	}
	r.NoteReady()
	r.p.markDirty()
	r.p.resumeStriping()
	if len(r.flights) > 0 {
		r.collect()
	}
}

// Broken implements transport.Sink.
func (r *rail) Broken(err error) {
	if !r.IsBroken() {
		r.Break()
		r.p.e.later(func() { r.p.onRailBroken(r, err) })
	}
}

// Frame implements transport.Sink.
func (r *rail) Frame(head, payload []byte) {
	if r.IsBroken() {
		return
	}
	r.traffic.countReceived(len(head) + len(payload))
	p, kind := r.p, wire.Kind(head[0])
	if r.Lossless && p.stream.Expects(&r.reader) && p.deliverExpress(head, payload) {
		p.stream.Accept(&r.reader)
		return
	}
	var err error
	switch {
	case !kind.Sequenced():
		err = r.onLinkFrame(head)
	case !r.reader.IsResumed():
		err = errors.New("a sequenced frame came with no number")
	default:
		if !r.Lossless {
			r.oweAck(len(head) + len(payload))
		}
		fresh := p.stream.Arrive(&r.reader)
		if !fresh {
			return
		}
		if p.isUnheard() {
			p.noteHeard()
		}
		err = p.dispatch(kind, head, payload)
		if err != nil {
			p.stream.Reject()
		}
	}
	if err != nil {
		r.Broken(fmt.Errorf("%w: %w", transport.ErrCorrupt, err))
	}
}

// dispatch handles a new frame of the peer's stream.
func (p *peer) dispatch(kind wire.Kind, head, payload []byte) error {
	switch kind {
	case wire.KindEager:
		if p.partial.begun() {
			return p.onLastFragment(head, payload)
		}
		return p.onEager(head, payload, false)
	case wire.KindAnnounce:
		return p.onAnnounce(head, payload)
	case wire.KindRTS:
		return p.onRTS(head, payload)
	case wire.KindService:
		if len(head) == wire.ServiceSize {
			return p.onService(&wire.Control{Code: head[1]}, payload)
		}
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
	case wire.KindRegion:
		return p.onRegion(c.ID, payload)
	case wire.KindHandle:
		return p.onHandle(c.ID, payload)
	case wire.KindRetract:
		p.onRetract(c.ID)
	case wire.KindAsk:
		p.onAsk(c.ID)
	case wire.KindConsent:
		p.onConsent(c.ID)
	case wire.KindRewind:
		p.onRewind(c.ID, c.Code == wire.Unmatched)
	case wire.KindCancel:
		p.onCancel(c.ID)
	case wire.KindWithdraw:
		p.onWithdraw(c.ID)
	case wire.KindHalt:
		p.onHalt(c.ID)
	case wire.KindCredit:
		p.stream.Credit.Grant(c.Length)
	case wire.KindForget:
		for _, r := range p.rails.All {
			if r.direct != nil {
				r.direct.Forget(c.ID)
			}
		}
	}
	return nil
}

// onLinkFrame handles the frames that are about one link, and have no number.
func (r *rail) onLinkFrame(head []byte) error {
	var c wire.Control
	if err := c.Decode(head); err != nil {
		return err
	}
	r.NoteHeard()
	r.NoteReceived()
	p := r.p
	switch c.Kind {
	case wire.KindAck:
		return r.onAck(&c)
	case wire.KindEcho:
		r.onEchoRequest()
		return nil
	case wire.KindEvict:
		p.onEvictionRequest()
		return nil
	}
	if err := p.stream.Resume(&r.reader, c.ID); err != nil {
		return err
	}
	if p.rails.IsCandidate(r) {
		p.e.later(p.addRail(r))
	}
	if p.rails.PeerResumed(r, c.Code == wire.FailedOver) {
		p.setPrimary(r)
	}
	if r.Referee != nil && p.refereeRail == nil {
		p.refereeRail = r
	}
	return nil
}

// oweAck has n bytes acknowledged: at the next sweep, or at once if many are waiting.
func (r *rail) oweAck(n int) {
	r.NoteHeard()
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
