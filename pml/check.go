package pml

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml/internal/stream"
)

// What follows is wiring.Checks.

// Check verifies the engine's invariants. It takes time in proportion to the peers and the unfinished operations.
func (e control) Check() error {
	transfers, rails := 0, 0
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		receives, err := p.checkReceives()
		if err = cmp.Or(err, p.checkSends(), p.checkStream(), p.checkRails()); err != nil {
			return fmt.Errorf("member %d, of peer %d: %w", e.cfg.Member, p.id, err)
		}
		transfers += len(p.sends) + receives
		if p.id != e.cfg.Member {
			rails += len(p.rails.All) + len(p.rails.Candidates)
		}
	}
	for _, c := range e.contexts {
		if err := c.check(); err != nil {
			return fmt.Errorf("member %d, context %s: %w", e.cfg.Member, c.Name(), err)
		}
	}
	if err := cmp.Or(e.checkTotals(transfers, rails), e.checkProgress()); err != nil {
		return fmt.Errorf("member %d: %w", e.cfg.Member, err)
	}
	return nil
}

func (e *Engine) checkTotals(transfers, rails int) error {
	switch {
	case e.transfers != transfers:
		return fmt.Errorf("%d transfers are counted, and %d exist", e.transfers, transfers)
	case len(e.memoryRails)+len(e.socketRails) != rails:
		return fmt.Errorf("%d rails are polled, and the peers have %d", len(e.memoryRails)+len(e.socketRails), rails)
	case e.buffered < 0 || e.buffered > bufferBudget || e.pools.spilled < 0:
		return fmt.Errorf("%d bytes are buffered and %d spilled", e.buffered, e.pools.spilled)
	case !e.hasDeferred && e.completions.Len()+e.events.Len()+e.dirty.Len()+e.ready.Len()+e.services.Len() > 0:
		return errors.New("deferred work is queued that nothing will run")
	}
	return nil
}

func (e *Engine) checkProgress() error {
	// The layers above have signals too, which cannot be found from here, so this is a lower bound.
	watchers, parked := 0, 0
	for _, c := range e.contexts {
		for r := range c.requests() {
			if r.signal.done != nil {
				watchers++
			} else if r.signal.Awaited() {
				parked = 1 // one goroutine may wait for many requests
			}
		}
	}
	watchers += parked
	switch {
	case e.idle.Watchers < watchers || e.dialing < 0:
		return fmt.Errorf("%d watchers are counted of at least %d, and %d dials", e.idle.Watchers, watchers, e.dialing)
	case e.err != nil:
		return nil
	}
	return e.idle.Check()
}

func (p *peer) checkStream() error {
	s, r := &p.stream, p.rails.Primary
	switch state := s.State(); {
	case (r == nil) != (state == stream.Unlinked || state == stream.Lost || state == stream.Closed), p.gone() != (state == stream.Closed) && p.rails.EverConnected():
		return fmt.Errorf("the stream's state %d does not suit its rails", state)
	case state == stream.Express && !r.Lossless:
		return errors.New("the express path is open on a rail that can lose frames")
	case r != nil && !r.Lossless && !r.IsBroken() && s.Acked() != s.Sent() && !p.isDirty && !p.e.idle.SweepScheduled():
		return errors.New("frames are unacknowledged, and no sweep will notice a stall")
	}
	return s.Check()
}

func (p *peer) checkRails() error {
	if p.gone() && len(p.rails.All)+len(p.rails.Candidates) > 0 {
		return errors.New("it is gone, and still has rails")
	}
	return p.rails.Check()
}

func (p *peer) checkSends() error {
	tickets := 0
	for id, t := range p.sends {
		if err := t.Check(); err != nil {
			return err
		}
		if t.Guard == wire.ByTicket {
			tickets++
		}
		switch {
		case t.ID != id || t.r.out != t || t.r.state != sending:
			return fmt.Errorf("send %d and its request disagree", id)
		case p.gone():
			return fmt.Errorf("it is gone, and send %d still waits for it", id)
		}
	}
	if tickets != p.ids.Tickets() {
		return fmt.Errorf("%d tickets are counted, and the sends hold %d", p.ids.Tickets(), tickets)
	}
	return nil
}

// checkReceives also counts the incoming transfers.
func (p *peer) checkReceives() (transfers int, err error) {
	fetching := 0
	for id, m := range p.offers {
		if !m.offered || m.offer.ID != id || m.from != p {
			return 0, fmt.Errorf("offer %d and its message disagree", id)
		}
		t := m.transfer
		if t == nil {
			continue
		}
		if err := t.Check(); err != nil {
			return 0, err
		}
		transfers++
		if t.Chunked() {
			fetching++
		}
	}
	if fetching != p.fetching {
		return 0, fmt.Errorf("%d transfers are counted as waiting for chunks, and %d are", p.fetching, fetching)
	}
	return transfers, nil
}

func (c *Context) check() error {
	unmatched := 0
	for r := range c.requests() {
		if err := r.check(); err != nil {
			return fmt.Errorf("%s with rank %d and tag %d: %w", cmp.Or(r.Name, "a request"), r.Rank, r.Tag, err)
		}
		if r.state == posted {
			unmatched++
		}
	}
	for space := range spaces {
		unmatched -= c.posted[space].Len()
	}
	if unmatched != 0 {
		return errors.New("a receive is queued that is not active")
	}
	return nil
}

func (r *request) check() error {
	c := r.c
	switch {
	case r.state == finished:
		return errors.New("it has finished, and is still listed as active")
	case (r.state == posted) != r.entry.Queued(), (r.state == sending) != (r.out != nil),
		(r.state == receiving) != (r.message != nil && r.message.receive == r):
		return fmt.Errorf("what it holds does not suit state %d", r.state)
	case r.state != posted:
	case c.e.closing && !r.isUsers() || c.spaceErr(r.Space) != nil || r.Rank != p2p.AnySource && c.Failed(r.Rank):
		return errors.New("it is still posted, though it should have failed")
	case c.unexpected[r.Space].Find(key(r.Rank, r.Tag)) != nil:
		return errors.New("it is posted beside a message that it matches")
	}
	return nil
}

// CheckQuiet verifies that no message is under way, and that nothing is kept for one.
func (e control) CheckQuiet() error {
	left := map[string]int{"transfers": e.transfers, "buffered bytes": e.buffered, "spilled bytes": e.pools.spilled}
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		left["unacknowledged frames"] += int(p.stream.Posted() - p.stream.Acked())
		left["sends that wait for a link"] += len(p.unconnected) + p.unflushed.Len()
		left["pushed bytes"] += p.pushed + p.stashed
		left["ranges to send"] += p.rails.Pending.Len() + p.rdma.waiting.Len()
		left["bytes of partial messages"] += p.partial.arrived + len(p.partialService)
		if !p.gone() {
			left["offers"] += len(p.offers)
		}
		for _, r := range p.rails.All {
			left["unacknowledged chunks"] += r.UnackedChunks()
			left["gets and puts"] += len(r.flights)
		}
	}
	for _, c := range e.contexts {
		left["copied replies"] += c.replies.held
		left["unfinished matches"] += c.matches.all.Len()
	}
	maps.DeleteFunc(left, func(_ string, n int) bool { return n == 0 })
	if len(left) > 0 {
		return fmt.Errorf("member %d is not quiet: %v", e.cfg.Member, left)
	}
	return nil
}

// Credit returns this end's account with a member.
func (e control) Credit(member int) wiring.Credit {
	c := wiring.Credit{Window: e.window, Available: e.window}
	if p := e.known(member); p != nil {
		c.Available, c.Held, c.Owed = p.stream.Credit.Balance()
	}
	return c
}
