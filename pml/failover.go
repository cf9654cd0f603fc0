package pml

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/transport"
)

var (
	errStalled   = errors.New("nothing is acknowledged")
	errUnstarted = errors.New("it could not be started")
)

// The close codes that are about one link, and follow those in verdict.go. They show that the sender lives, which a
// link that ends without a code leaves in doubt.
const (
	// farewellDropped says that the sender has found the link silent or faulty.
	farewellDropped = farewellDuplicate + (iota+1)<<4
	// farewellIdle says that it has closed all its links, and will dial when it needs one: see eviction.go.
	farewellIdle
	// farewellCrowded says that it has room for only one link to this member.
	farewellCrowded
)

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
	r := &rail{p: p, link: conn.Link, Traits: conn.Link.Traits()}
	r.Rail = railset.NewRail(railset.Path(conn.Path), r.Lossless, conn.Dialed, r.Cost.Copy.Bandwidth)
	r.parker, _ = conn.Link.(transport.Parker)
	r.direct, _ = conn.Link.(transport.Direct)
	r.openQueue()
	r.traffic = e.counters.trafficOf(conn.Path)
	if p.rails.Redundant(r) {
		conn.Link.Close(farewellDuplicate)
		return
	}
	switch {
	case r.parker != nil:
		e.memoryRails = append(e.memoryRails, r)
		e.startPolling(r)
	case p.id != e.cfg.Member:
		e.socketRails = append(e.socketRails, r)
		e.poller.SetArmed(e.idle.IsArmed())
	}
	if !r.Lossless {
		e.countLink()
	}
	if err := conn.Link.Start(e.poller, r); err != nil {
		conn.StartFailed(err)
		r.Broken(fmt.Errorf("%w: %w", errUnstarted, err))
	}
	if e.idle.IsArmed() && r.parker != nil {
		r.parker.Park()
		e.wakeNow()
	}
	if p.rails.AwaitsChoice(r) {
		p.rails.Propose(r)
	} else {
		p.addRail(r)()
	}
}

// addRail lets a started link carry traffic. It may be called during a poll, and finish after that.
func (p *peer) addRail(r *rail) (finish func()) {
	first := !p.rails.EverConnected()
	if first {
		p.usage.Renew(p.e.evictions.sweeps)
	}
	displaced := p.rails.Add(r)
	if r.Lossless {
		p.setPrimary(r)
		p.startUnconnected() // before anything that the poll completes can overtake them
	}
	return func() {
		for _, old := range displaced {
			p.displace(old)
		}
		if r.IsRemoved() {
			return
		}
		p.choosePrimary()
		if p.rails.Nearer(r) {
			p.setPrimary(r)
		}
		p.startUnconnected()
		if p.id != p.e.cfg.Member {
			p.e.cfg.Logger.Debug("rail up", r.fields()...)
			if first {
				p.e.cfg.Owner.Connected(p.id)
			}
		}
		p.updateReach()
	}
}

// displace closes a link whose job a new one does.
func (p *peer) displace(old *rail) {
	if old.IsRemoved() {
		return
	}
	farewell := farewellDuplicate
	if old.IsStalled() {
		farewell = farewellDropped
		if old.EverReceived() {
			p.countFailure(old, errStalled)
		}
	}
	p.removeRail(old, false)
	p.closeLink(old, farewell)
}

// startUnconnected starts what was waiting for the first link.
func (p *peer) startUnconnected() {
	for _, start := range p.unconnected {
		start()
	}
	p.unconnected = nil
}

// choosePrimary follows any change in the set of rails.
func (p *peer) choosePrimary() {
	if best := p.rails.Elect(); best != p.rails.Primary {
		p.setPrimary(best)
	}
	p.resumeStriping()
}

// setPrimary moves the stream to a rail, and sends everything unacknowledged again.
func (p *peer) setPrimary(r *rail) {
	p.rails.Primary = r
	p.stream.Attach()
	p.eagerLimit, p.streamLimit = p.e.cfg.Protocols.EagerLimit(r.Cost), p.e.cfg.Protocols.StreamLimit(r.Cost)
	p.markDirty()
}

// removeRail stops using a rail, and moves its unfinished work. It does not close the link.
func (p *peer) removeRail(r *rail, severed bool) {
	is := func(other *rail) bool { return other == r }
	e := p.e
	e.memoryRails = slices.DeleteFunc(e.memoryRails, is)
	e.socketRails = slices.DeleteFunc(e.socketRails, is)
	e.stopPolling(r)
	if !r.Lossless {
		e.evictions.links--
	}
	if p.rails.Primary == r {
		p.stream.Lose()
	}
	p.rails.Remove(r, severed)
	r.loseFlights()
}

// onRailBroken handles the failure of a link. Losing a rail, even the last, does not by itself mean that the peer
// has failed.
func (p *peer) onRailBroken(r *rail, err error) {
	if r.IsRemoved() {
		return
	}
	if errors.Is(err, farewellCrowded) {
		p.rails.Narrow()
		err = farewellDuplicate
	}
	var farewell transport.Farewell
	switch {
	case errors.Is(err, transport.ErrPeerGone):
		p.e.convict(fault.Verdict{Member: p.id, Cause: fault.Exited}, fault.Witnessed)
	case errors.Is(err, farewellIdle) && !r.Lossless:
		p.onEvicted()
	case errors.As(err, &farewell) && farewell != 0:
		p.onFarewell(farewell)
	case p.rails.IsCandidate(r) && !errors.Is(err, errUnstarted) && !errors.Is(err, transport.ErrCorrupt):
		// The peer has not used it, and its close code was lost.
	case r.Lossless:
		// No copy of its frames was kept, so the pair cannot go on. Nothing shows that the peer is at fault, so
		// this member ends.
		p.e.End(fmt.Errorf("%w: the link to member %d: %w", fault.Fenced{Cause: fault.Unreachable}, p.id, err))
	}
	if r.IsRemoved() {
		return
	}
	if p.rails.IsCandidate(r) {
		p.removeRail(r, false)
		p.closeLink(r, 0)
		p.connect()
		return
	}
	if farewell != farewellDuplicate && p.rails.CountsAsFailure(r) {
		p.countFailure(r, err)
	}
	// Only a link that ends with no reason on either side may have ended with its process.
	ours := errors.Is(err, errStalled) || errors.Is(err, errUnstarted) || errors.Is(err, transport.ErrCorrupt)
	p.removeRail(r, !ours && farewell != farewellDuplicate && farewell != farewellDropped)
	if ours {
		p.closeLink(r, farewellDropped)
	} else {
		p.closeLink(r, 0)
	}
	p.choosePrimary()
	p.redial(r)
}

func (p *peer) countFailure(r *rail, err error) {
	r.traffic.failovers++
	r.traceDown(err)
	p.e.cfg.Logger.Warn("rail down", append(r.fields(), zap.Error(err))...)
}

func (r *rail) fields() []zap.Field {
	return []zap.Field{zap.Int("peer", r.p.id), zap.String("transport", r.Transport), zap.String("rail", r.Local)}
}

// directRail returns a rail with direct access, or nil. It prefers the one that the peer sends on: a second link
// may not have reached the peer's engine yet, which then could not seal it with the others.
func (p *peer) directRail() *rail {
	if r := p.rails.Inbound; r != nil && r.direct != nil && !r.IsBroken() {
		return r
	}
	for _, r := range p.rails.All {
		if r.direct != nil && !r.IsBroken() {
			return r
		}
	}
	return nil
}
