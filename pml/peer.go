package pml

import (
	"context"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/rndv"
	"github.com/muster-ft/muster/pml/internal/stream"
)

// peer is what the engine knows of one member, and all that is under way with it.
type peer struct {
	e  *Engine
	id int

	cause    fault.Cause // not zero once it has failed
	failedAt time.Time
	sealed   bool // its rails are closed, and it can no longer write here
	sealing  int  // links on which it may still be writing here
	departed bool // it is in Close, and all its messages have arrived
	// refusals are the sends that it refused before it was known to have departed.
	refusals []uint64

	rails railset.Set[*rail]
	reach fault.Reach // as last reported
	usage railset.Usage
	// pinned keeps its links from being evicted.
	pinned bool
	// routes is nil until the first dial, and after an eviction.
	routes      []*route
	dials       context.Context
	stopDials   context.CancelFunc
	dialsLazily bool
	// unconnected are sends that wait for the first link, which decides their protocol.
	unconnected []func()
	// unheard are the sends of collectives that wait until heard is set: see reprieve.go.
	unheard []Request
	heard   bool

	stream         stream.Stream
	unflushed      fifo.Queue[unflushedSend]
	isDirty        bool
	partial        assembly
	trial          cost.Trial
	partialService []byte // the start of a service message

	bursting   bool
	burstEpoch uint64
	lastSend   time.Duration

	// The largest messages that the primary sends eagerly: any, and those that canStream.
	eagerLimit, streamLimit int

	// refereeRail is the one whose referee holds the tickets of the peer's sends.
	refereeRail *rail

	ids    rndv.IDs
	sends  map[uint64]*outgoing
	offers map[uint64]*Message
	// The sizes of the unfinished messages that were pushed to it, and of its own that have a stash. Each is within the window.
	pushed, stashed int

	striping bool // it is among the engine's tasks, to send chunks
	fetching int  // incoming transfers that wait for its chunks
	rdma     rdmaArray
}

// unflushedSend is an eager send that is complete once the frames before end have left the process.
type unflushedSend struct {
	request Request
	end     uint64
}

// messageOverhead is charged for each copy of a message, beside its data.
const messageOverhead = stream.Overhead

func (e *Engine) peer(member int) *peer {
	if p := e.known(member); p != nil {
		return p
	}
	return e.newPeer(member)
}

// known returns nil for a member that nothing has been about yet.
func (e *Engine) known(member int) *peer {
	if uint(member) < uint(e.cfg.Size) {
		return e.peers[member]
	}
	return e.spares[member]
}

func (e *Engine) newPeer(member int) *peer {
	first := e.cfg.FirstSequence
	p := &peer{
		e: e, id: member, stream: stream.New(first, e.window, &e.pools.blocks), ids: rndv.IDs{Next: first},
		rails: railset.Set[*rail]{Higher: e.cfg.Member > member},
		sends: map[uint64]*outgoing{}, offers: map[uint64]*Message{},
	}
	if member < e.cfg.Size {
		e.peers[member] = p
	} else {
		e.peers, e.spares[member] = append(e.peers, p), p
	}
	if e.isForgotten(member) {
		p.recall()
	}
	return p
}

// gone reports that nothing more will be exchanged with the peer.
func (p *peer) gone() bool { return p.cause != 0 || p.e.err != nil }

// isExpress reports that a frame may skip the outbox, and go straight to the primary's link.
func (p *peer) isExpress() bool { return p.stream.State() == stream.Express }

// sendExpress hands a frame straight to a lossless link, if it can.
func (p *peer) sendExpress(head, payload []byte) bool {
	if !p.isExpress() || !p.rails.Primary.link.Send(head, payload) {
		return false
	}
	p.stream.Bypass()
	p.rails.Primary.traffic.countSent(len(head) + len(payload))
	return true
}

// post adds a frame to the stream. It never fails: what cannot go now goes later.
func (p *peer) post(head, payload []byte) {
	if !p.sendExpress(head, payload) && !p.gone() {
		p.stream.Push(head, payload)
		p.markDirty()
	}
}

// control posts a frame whose head is a wire.Control.
func (p *peer) control(c wire.Control, payload []byte) {
	c.Encode(&p.e.controlHead)
	p.post(p.e.controlHead[:], payload)
}

// markDirty has pump run among the deferred work.
func (p *peer) markDirty() {
	if !p.isDirty {
		p.isDirty = true
		p.e.dirty.Push(p)
		p.e.hasDeferred = true
	}
}

// coalesce holds a frame back if it follows another closely with no wait between them, so that a burst shares one
// system call. Otherwise it has the frame sent.
func (p *peer) coalesce() {
	const burstGap, burstBytes = 100 * time.Microsecond, 32 << 10
	e := p.e
	if p.rails.Primary == nil || p.rails.Primary.Lossless {
		p.markDirty()
		return
	}
	now := e.now()
	inBurst := p.burstEpoch == e.burstEpoch && now-p.lastSend < burstGap
	p.burstEpoch, p.lastSend = e.burstEpoch, now
	switch {
	case !inBurst || p.stream.UnsentBytes() >= burstBytes:
		p.markDirty()
	case !p.bursting:
		p.bursting = true
		e.bursts = append(e.bursts, p)
		e.wakeSoon()
	}
}

// pump moves the outbox and due acknowledgements onto the rails.
func (p *peer) pump() {
	p.isDirty = false
	for _, r := range p.rails.All {
		if r != p.rails.Primary {
			r.acknowledge()
			r.link.Flush()
		}
	}
	r := p.rails.Primary
	if r == nil {
		if p.stream.Outstanding() && !p.rails.EverConnected() {
			p.connect() // its links were evicted
		}
		return
	}
	p.offerFrames()
	if p.pushed > 0 {
		p.resumeStriping() // their RTS may have been holding them back
	}
	if r.link.Flush() {
		p.completeFlushed(p.stream.Sent())
	}
	if r.Lossless {
		// The link to this member itself has to be polled after each frame, which only rail.send sees to.
		p.stream.AcknowledgeSent(p.id != p.e.cfg.Member && !p.e.generalOnly)
	} else if p.stream.Outstanding() {
		p.e.needSweep()
	}
}

// offerFrames gives the primary its acknowledgement and the outbox, as far as it takes them.
func (p *peer) offerFrames() {
	r := p.rails.Primary
	if p.stream.UnsentBytes() > 0 {
		r.reader.OfferRide()
	}
	r.acknowledge()
	if p.stream.NeedsResume() {
		p.resume()
	}
	p.stream.Drain(r.send)
}

// resume tells a new primary where in the stream it starts.
func (p *peer) resume() {
	c := wire.Control{Kind: wire.KindResume, ID: p.stream.Sent()}
	if p.stream.State() == stream.FailingOver {
		c.Code = wire.FailedOver
	}
	if p.rails.Primary.sendControl(c) {
		p.stream.Resumed()
	}
}

// completeFlushed completes the eager sends whose frames are before number upTo.
func (p *peer) completeFlushed(upTo uint64) {
	for p.unflushed.Len() > 0 && p.unflushed.Front().end <= upTo {
		h := p.unflushed.Pop().request
		if !h.spent() && h.r.state == flushing {
			h.r.finish(nil)
		}
	}
}

// returnCredit frees the credit of a message of this size, and sends it back once that is worth a frame.
func (p *peer) returnCredit(size int) {
	if p.stream.Credit.Consume(size) {
		p.sendCredit()
	}
}

func (p *peer) sendCredit() {
	p.control(wire.Control{Kind: wire.KindCredit, Length: p.stream.Credit.Repay()}, nil)
}
