package pml

import (
	"cmp"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/pml/internal/railset"
)

// An engine with too many links asks the idle peers that it has used least lately to close theirs. A peer that is idle
// too does so, with farewellIdle. Both are then as if they had never been connected, except that their streams keep
// their numbers and credit. So a frame that crosses the close is sent again on the next link, as after a failover.
// That cannot be done for a lossless link, which is therefore neither counted nor evicted.
//
// If that leaves too many links, peers that must stay connected are narrowed to one each. Otherwise the further rails
// of those who wait for this member could take the descriptors that it needs to reach the rest.

// evictions is the engine's part of that. The limits are zero if there are none.
type evictions struct {
	maxPeers, maxLinks int
	links              int // that can lose frames
	sweeps, linkedAt   int
	underWay           bool
	done               int
	// pauses are those before the peers that were kept are tried again. It is nil while the engine is within its limits.
	pauses  backoff.BackOff
	pausing bool
}

// LimitLinks implements wiring.Links. Links that are in use stay, so the limits can be exceeded.
func (e control) LimitLinks(peers, links int) {
	e.evictions.maxPeers, e.evictions.maxLinks = peers, links
	e.needSweep()
}

func (v *evictions) exceeds(peers, links int) bool {
	return v.maxPeers > 0 && peers > v.maxPeers || v.maxLinks > 0 && links > v.maxLinks
}

// countLink follows a new link that can lose frames.
func (e *Engine) countLink() {
	v := &e.evictions
	v.links, v.linkedAt = v.links+1, v.sweeps
	if v.exceeds(v.links, v.links) {
		e.needSweep()
	}
}

// noteUse reads the stream's counters at a sweep, which any frame brings about. So sending costs nothing more.
func (p *peer) noteUse() { p.usage.Note(p.stream.Posted()+p.stream.Received(), p.e.evictions.sweeps) }

// expect is for a peer that somebody waits for. The news of its departure comes over a link.
func (p *peer) expect() {
	p.usage.NoteAwaited()
	if !p.rails.EverConnected() {
		p.e.connectLazy(p.id)
	}
}

// needsLinks reports work that is under way with the peer, or another reason to stay connected.
func (p *peer) needsLinks() bool {
	return p.pinned || p.departed || p.dialsLazily || p.e.closing || p.stream.Outstanding() ||
		len(p.sends)+len(p.offers)+len(p.unheard)+len(p.rails.Candidates)+p.rails.Pending.Len()+p.rdma.waiting.Len() > 0 ||
		p.partial.begun() || p.partialService != nil ||
		slices.ContainsFunc(p.rails.All, func(r *rail) bool { return r.Lossless || r.Sharer != nil || len(r.flights) > 0 })
}

// isIdle reports that the links are not needed, and that neither end owes an acknowledgement.
func (p *peer) isIdle() bool {
	return !p.needsLinks() && !slices.ContainsFunc(p.rails.All, (*rail).isBusy)
}

// isBusy reports a link that is in doubt, or has something to finish.
func (r *rail) isBusy() bool {
	return r.IsBroken() || r.IsStalled() || r.UnackedChunks()+len(r.flights) > 0 || r.reader.OwesAck()
}

// evictIdle runs at each sweep.
func (e *Engine) evictIdle() {
	v := &e.evictions
	v.sweeps++
	if v.underWay || v.exceeds(v.links, v.links) {
		e.later(e.stepEvictions) // it changes the lists of rails
	}
}

func (e *Engine) stepEvictions() {
	v := &e.evictions
	var staying []*peer
	vet := false
	v.underWay = false
	for _, p := range e.peers {
		if p == nil || p.rails.Primary == nil || p.rails.Primary.Lossless {
			continue
		}
		p.noteUse()
		if p.usage.IsLeaving() {
			vet = p.stepEviction() || vet
		}
		if p.usage.IsLeaving() {
			v.underWay = true
		} else if p.rails.Primary != nil {
			staying = append(staying, p)
		}
	}
	if e.chooseEvictions(staying) || vet {
		e.failUnmatchable() // all who wait look at their peers again
	}
	if v.underWay {
		e.needSweep()
	}
}

// stepEviction reports that those who wait must be made to look at their peers again.
func (p *peer) stepEviction() (vet bool) {
	switch p.usage.Step(p.e.evictions.sweeps, p.isIdle()) {
	case railset.Vet:
		return true
	case railset.Ask:
		p.rails.Primary.sendControl(wire.Control{Kind: wire.KindEvict}) // a link that refuses it is not idle
		p.markDirty()
	case railset.Close:
		p.evict()
		return true // somebody who was slow to look may need a link again
	case railset.Nothing:
	}
	return false
}

// chooseEvictions begins as many as would bring the staying peers within the limits, and reports whether there were any.
func (e *Engine) chooseEvictions(staying []*peer) (chosen bool) {
	v, peers, links := &e.evictions, len(staying), 0
	for _, p := range staying {
		links += len(p.rails.All)
	}
	if !v.exceeds(peers, links) {
		if !v.underWay {
			v.pauses = nil
		}
		return false
	}
	slices.SortStableFunc(staying, func(a, b *peer) int { return cmp.Compare(a.usage.UsedAt(), b.usage.UsedAt()) })
	for _, p := range staying {
		switch {
		case !v.exceeds(peers, links):
			return chosen
		case p.usage.IsFresh(v.sweeps):
			e.needSweep()
		case p.usage.MayChoose(v.sweeps, v.linkedAt) && p.isIdle():
			p.usage.Choose()
			peers, links, chosen, v.underWay = peers-1, links-len(p.rails.All), true, true
		}
	}
	if !v.underWay {
		e.narrow(staying)
		if slices.ContainsFunc(staying, func(p *peer) bool { return p.usage.IsKept() }) {
			e.reconsiderLater()
		}
	}
	return chosen
}

// narrow takes peers in turn down to their primary, until the links are within their limit.
func (e *Engine) narrow(peers []*peer) {
	v := &e.evictions
	for _, p := range peers {
		switch {
		case !v.exceeds(0, v.links):
			return
		case len(p.rails.All) == 1 || p.fetching > 0 || slices.ContainsFunc(p.rails.All, (*rail).isBusy):
		case !p.usage.IsStale(v.sweeps):
			e.needSweep()
		default:
			p.rails.Narrow()
			for _, r := range slices.Clone(p.rails.All) {
				if r != p.rails.Primary {
					p.removeRail(r, false)
					p.closeLink(r, farewellCrowded)
				}
			}
		}
	}
}

// reconsiderLater has the peers that were kept tried again, since a wait can end with no frame to show it. The pauses
// grow, so that an engine which cannot get within its limits still comes to rest.
func (e *Engine) reconsiderLater() {
	v := &e.evictions
	if v.pausing {
		return
	}
	if v.pauses == nil {
		v.pauses = newBackoff(time.Second, time.Hour)
	}
	v.pausing = true
	pause := v.pauses.NextBackOff()
	e.goroutines.Go(func() {
		select {
		case <-time.After(pause):
		case <-e.dials.Done():
			return
		}
		e.Lock()
		defer e.Unlock()
		v.pausing = false
		for _, p := range e.peers {
			if p != nil {
				p.usage.Reconsider()
			}
		}
		e.needSweep()
	})
}

func (p *peer) onEvictionRequest() {
	p.noteUse()
	p.usage.Request()
	p.e.evictions.underWay = true
	p.e.needSweep()
}

// evict closes the links of a peer that does not need them, and frees what only they did.
func (p *peer) evict() {
	for _, r := range slices.Clone(p.rails.All) {
		p.removeRail(r, false)
		p.closeLink(r, farewellIdle)
	}
	p.rails.Rest()
	p.stream.Trim()
	p.routes, p.unflushed = nil, fifo.Queue[unflushedSend]{}
	p.sends, p.offers = map[uint64]*outgoing{}, map[uint64]*Message{}
	p.e.evictions.done++
	p.e.cfg.Logger.Debug("idle links closed", zap.Int("peer", p.id))
	p.updateReach()
}

// onEvicted follows the peer's farewellIdle. It has closed all its links, though a rail that is cut would not say so.
func (p *peer) onEvicted() {
	if !p.needsLinks() {
		p.evict()
		p.e.failUnmatchable() // somebody may have begun to wait since the request
		return
	}
	// Another farewellIdle could reach a peer that has a new link already, and have it close that.
	for _, r := range slices.Clone(p.rails.All) {
		if !r.Lossless {
			p.removeRail(r, false)
			p.closeLink(r, farewellDuplicate)
		}
	}
	for _, route := range p.routes {
		route.hurry()
	}
	p.connect()
}
