package pml

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/transport"
)

var errStalled = errors.New("nothing is acknowledged")

// Accept takes a link that a peer has dialed. The caller must not hold the lock.
func (e control) Accept(conn mesh.Conn) {
	e.Lock()
	defer e.Unlock()
	e.addLink(conn)
	// The peer is dialing the other rails too, so give it time to.
	e.connectLazy(conn.Peer)
}

// addLink puts a new link to work.
func (e *Engine) addLink(conn mesh.Conn) {
	p := e.peer(conn.Peer)
	if p.gone() {
		conn.Link.Close(p.farewell())
		return
	}
	r := &rail{p: p, link: conn.Link, Path: conn.Path, Traits: conn.Link.Traits(), dialed: conn.Dialed}
	r.parker, _ = conn.Link.(transport.Parker)
	r.direct, _ = conn.Link.(transport.Direct)
	r.traffic = e.counters.trafficOf(conn.Path)
	r.bandwidth = r.Cost.Copy.Bandwidth
	if slices.ContainsFunc(p.rails, func(old *rail) bool { return old.supersedes(r) && !old.stalled }) {
		conn.Link.Close(farewellDuplicate)
		return
	}
	p.rails = append(p.rails, r)
	switch {
	case r.parker != nil:
		e.memoryRails = append(e.memoryRails, r)
	case p.id != e.cfg.Member:
		e.socketRails = append(e.socketRails, r)
		e.poller.SetArmed(e.armed)
	}
	if err := conn.Link.Start(e.poller, r); err != nil {
		r.Broken(err)
	}
	for _, old := range slices.Clone(p.rails) {
		switch {
		case old.stalled:
			p.countFailure(old, errStalled)
			p.closeRail(old, 0)
		case old != r && (r.supersedes(old) || r.replaces(old)):
			p.closeRail(old, farewellDuplicate)
		}
	}
	p.choosePrimary()
	if e.armed && r.parker != nil {
		r.parker.Park()
		e.wakeNow()
	}
	if p.id != e.cfg.Member {
		e.cfg.Logger.Debug("rail up", r.fields()...)
	}
	p.onFirstLink()
	p.updateReach()
}

// onFirstLink starts what was waiting for the first link.
func (p *peer) onFirstLink() {
	if p.connected {
		return
	}
	p.connected = true
	for _, start := range p.unconnected {
		start()
	}
	p.unconnected = nil
	if p.id != p.e.cfg.Member {
		p.e.cfg.Owner.Connected(p.id)
	}
}

// supersedes reports that other is not needed beside r. When both ends dial one rail at once, both keep
// the link that the lower member dialed. Lossless links are never dropped: no copy of their frames is kept.
func (r *rail) supersedes(other *rail) bool {
	if other.Lossless {
		return false
	}
	lower := r.p.e.cfg.Member < r.p.id
	return r.Lossless && r.Tier < other.Tier ||
		r.Path == other.Path && r.dialed == lower && other.dialed != lower && other.dialed
}

// replaces reports that whoever dialed the new link r must have lost old.
func (r *rail) replaces(old *rail) bool {
	return !old.Lossless && r.Path == old.Path && r.dialed == old.dialed
}

// choosePrimary chooses the primary rail.
func (p *peer) choosePrimary() {
	best := p.primary
	for _, r := range p.rails {
		if best == nil || r.Tier < best.Tier && !best.Lossless {
			best = r
		}
	}
	if best != p.primary {
		p.setPrimary(best)
	}
	p.resumeStriping()
}

// setPrimary moves the stream to a rail, and sends everything unacknowledged again.
func (p *peer) setPrimary(r *rail) {
	p.primary = r
	p.stream.Attach()
	p.eagerLimit, p.streamLimit = p.e.cfg.Protocols.EagerLimit(r.Cost), p.e.cfg.Protocols.StreamLimit(r.Cost)
	p.markDirty()
}

// sameTier reports that the stream could move from the primary to r, and that chunks may use both.
func (p *peer) sameTier(r *rail) bool {
	return r != p.primary && !p.primary.Lossless && r.Tier == p.primary.Tier
}

// removeRail takes a rail out of the arrays, and moves its unfinished work. It does not close the link.
func (p *peer) removeRail(r *rail) {
	is := func(other *rail) bool { return other == r }
	e := p.e
	r.broken = true
	p.rails = slices.DeleteFunc(p.rails, is)
	e.memoryRails = slices.DeleteFunc(e.memoryRails, is)
	e.socketRails = slices.DeleteFunc(e.socketRails, is)
	if p.primary == r {
		p.primary = nil
		p.stream.Lose()
	}
	if p.inbound == r {
		p.inbound = nil
	}
	r.requeue()
	r.requeueRDMA()
}

func (p *peer) closeRail(r *rail, farewell transport.Farewell) {
	p.removeRail(r)
	p.closeLink(r, farewell)
}

// onRailBroken handles a rail that has broken. Losing a rail, even the last, condemns nobody.
func (p *peer) onRailBroken(r *rail, err error) {
	if !slices.Contains(p.rails, r) {
		return
	}
	var farewell transport.Farewell
	switch {
	case errors.Is(err, transport.ErrPeerGone):
		p.e.convict(fault.Verdict{Member: p.id, Cause: fault.Exited}, fault.Witnessed)
	case errors.As(err, &farewell) && farewell != 0:
		p.onFarewell(farewell)
	case r.Lossless:
		// Frames may be lost for good, so the pair cannot go on, and a member may only give up itself.
		p.e.End(fmt.Errorf("%w: the link to member %d: %w", fault.Fenced{Cause: fault.Unreachable}, p.id, err))
	}
	if !slices.Contains(p.rails, r) {
		return
	}
	// The peer may have the twin of a duplicate before this end does.
	duplicate := farewell == farewellDuplicate ||
		slices.ContainsFunc(p.rails, func(other *rail) bool { return other != r && (other.Path == r.Path || other.supersedes(r)) })
	if !p.finished && !duplicate && r.everReceived {
		p.countFailure(r, err)
	}
	p.severed = !errors.Is(err, errStalled) && farewell != farewellDuplicate
	p.closeRail(r, 0)
	p.choosePrimary()
	p.redial(r)
}

// onRailStalled handles a silent rail. The last one is kept, because the peer may only be slow, and a
// replacement is dialed.
func (p *peer) onRailStalled(r *rail) {
	if slices.ContainsFunc(p.rails, func(other *rail) bool { return other != r && !other.stalled }) {
		r.everReceived = true
		p.onRailBroken(r, errStalled)
		return
	}
	r.stalled = true
	p.connect()
}

func (p *peer) countFailure(r *rail, err error) {
	r.traffic.failovers++
	r.traceDown(err)
	p.e.cfg.Logger.Warn("rail down", append(r.fields(), zap.Error(err))...)
}

func (r *rail) fields() []zap.Field {
	return []zap.Field{zap.Int("peer", r.p.id), zap.String("transport", r.Transport), zap.String("rail", r.Local)}
}

// directRail returns a rail of the RDMA array, or nil. The one that the peer sends on comes first: a
// second link may not have reached its engine yet, and then would not be sealed with the others.
func (p *peer) directRail() *rail {
	if r := p.inbound; r != nil && r.direct != nil && !r.broken {
		return r
	}
	for _, r := range p.rails {
		if r.direct != nil && !r.broken {
			return r
		}
	}
	return nil
}
