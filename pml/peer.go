package pml

import (
	"context"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
)

// peer is what the engine knows of one member. Envelopes and control frames form one numbered
// stream, which runs on the primary rail; chunks of large messages go over all the rails.
type peer struct {
	e  *Engine
	id int

	cause    fault.Cause // not zero once it has failed
	failedAt time.Time
	sealed   bool // its rails are closed, and it can no longer write here
	sealing  int  // links on which it may still be writing here
	departed bool // it is in Close, and all its messages have arrived
	finished bool // it has said that it will not answer again

	// rails are the links that work. Those of the best tier are the eager array, and those that
	// have a direct path are the RDMA array.
	rails   []*rail
	primary *rail
	inbound *rail // the one that the peer's own stream runs on
	// express is the primary's link while a frame may skip the outbox.
	express    transport.Link
	resumed    bool // the primary knows where in the stream it is
	failedOver bool // the last primary failed
	connected  bool // there has been a link

	reach       fault.Reach
	severed     bool // the last rail to go was closed, and did not just fall silent
	routes      []*route
	dials       context.Context
	stopDials   context.CancelFunc
	dialsLazily bool
	// unconnected are sends that wait for the first link, which decides their protocol.
	unconnected []func()

	out            outbox
	unflushed      fifo.Queue[unflushedSend]
	isDirty        bool
	received       uint64 // the number of the next frame to accept
	partial        assembly
	trial          cost.Trial
	partialService []byte // the start of a service message

	bursting   bool
	burstEpoch uint64
	lastSend   time.Duration

	eagerLimit, streamLimit int
	credit, held, owed      int

	// tickets are those that this end's sends hold. judge has the referee of the peer's own.
	tickets     [wire.Tickets]bool
	ticketed    int
	refereeRail *rail

	nextID     uint64
	sends      map[uint64]*outgoing
	offers     map[uint64]*Message
	chunkQueue fifo.Queue[chunkRange]
	striping   bool // the peer is among the engine's tasks
	fetching   int  // incoming transfers that wait for its chunks
}

// unflushedSend is an eager send that is complete once the frames before end have left the process.
type unflushedSend struct {
	request Request
	end     uint64
}

// A message costs its receiver its data and about this much more.
const messageOverhead = 256

// creditWindow shares a fixed budget for unexpected messages among the peers, within limits.
func creditWindow(size int) int { return min(max(64<<20/size, 128<<10), 4<<20) }

func (e *Engine) peer(member int) *peer {
	if p := e.known(member); p != nil {
		return p
	}
	return e.newPeer(member)
}

// known returns nil for a member that nothing has been about yet.
func (e *Engine) known(member int) *peer {
	if uint(member) < uint(len(e.peers)) {
		return e.peers[member]
	}
	return nil
}

func (e *Engine) newPeer(member int) *peer {
	first := e.cfg.FirstSequence
	p := &peer{
		e: e, id: member, credit: e.window, received: first, nextID: first,
		out:   outbox{acked: first, sent: first, posted: first},
		sends: map[uint64]*outgoing{}, offers: map[uint64]*Message{},
	}
	if more := member + 1 - len(e.peers); more > 0 {
		e.peers = append(e.peers, make([]*peer, more)...)
	}
	e.peers[member] = p
	return p
}

// gone reports that nothing more will be exchanged with the peer.
func (p *peer) gone() bool { return p.cause != 0 || p.e.err != nil }

// sendExpress hands a frame straight to a lossless link, if it can.
func (p *peer) sendExpress(head, payload []byte) bool {
	if p.express == nil || !p.express.Send(head, payload) {
		return false
	}
	p.out.bypass()
	p.primary.traffic.countSent(len(head) + len(payload))
	return true
}

func (p *peer) enqueue(head, payload []byte) {
	p.express = nil
	p.out.push(head, payload)
}

// post adds a frame to the stream. It never fails: what cannot go now goes later.
func (p *peer) post(head, payload []byte) {
	if !p.sendExpress(head, payload) && !p.gone() {
		p.enqueue(head, payload)
		p.markDirty()
	}
}

func (p *peer) control(c wire.Control, payload []byte) {
	c.Encode(&p.e.controlHead)
	p.post(p.e.controlHead[:], payload)
}

func (p *peer) markDirty() {
	if !p.isDirty {
		p.isDirty = true
		p.e.dirty.Push(p)
		p.e.hasDeferred = true
	}
}

// coalesce holds a frame back if it follows another closely with no wait between them, and else sends it.
func (p *peer) coalesce() {
	const burstGap, burstBytes = 100 * time.Microsecond, 32 << 10
	e := p.e
	if p.primary == nil || p.primary.Lossless {
		p.markDirty()
		return
	}
	now := e.now()
	inBurst := p.burstEpoch == e.burstEpoch && now-p.lastSend < burstGap
	p.burstEpoch, p.lastSend = e.burstEpoch, now
	switch {
	case !inBurst || p.out.unsentBytes() >= burstBytes:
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
	for _, r := range p.rails {
		r.acknowledge()
		if r != p.primary {
			r.link.Flush()
		}
	}
	r := p.primary
	if r == nil {
		return
	}
	if !p.resumed {
		p.resume()
	}
	if p.resumed {
		p.out.drain(r.send)
	}
	if r.link.Flush() {
		p.completeFlushed(p.out.sent)
	}
	switch {
	case !r.Lossless:
		if p.out.acked != p.out.posted {
			p.e.needSweep()
		}
	case p.out.sent == p.out.posted && p.resumed && p.id != p.e.cfg.Member:
		p.express = r.link
		fallthrough
	default:
		p.out.acknowledge(p.out.sent)
	}
}

func (p *peer) resume() {
	c := wire.Control{Kind: wire.KindResume, ID: p.out.sent}
	if p.failedOver {
		c.Code = wire.Evacuated
	}
	p.resumed = p.primary.sendControl(c)
	if p.resumed {
		p.failedOver = false
	}
}

func (p *peer) completeFlushed(upTo uint64) {
	for p.unflushed.Len() > 0 && p.unflushed.Front().end <= upTo {
		h := p.unflushed.Pop().request
		if !h.spent() && h.r.state == flushing {
			h.r.finish(nil)
		}
	}
}

// returnCredit returns credit once enough is owed to be worth a frame.
func (p *peer) returnCredit(n int) {
	p.owed += n
	if p.owed >= p.e.window/4 {
		p.control(wire.Control{Kind: wire.KindCredit, Length: p.owed}, nil)
		p.owed = 0
	}
}
