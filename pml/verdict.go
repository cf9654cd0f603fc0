package pml

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/transport"
)

// The close codes that a link passes to the peer. The first two carry a fault.Cause in their low bits.
const (
	farewellIFailed transport.Farewell = (iota + 1) << 4
	farewellYouFailed
	farewellAborted
	farewellFinished
	// farewellDuplicate is about one link only: the sender has a better one.
	farewellDuplicate

	farewellCause = 0x0f
)

// How long a peer that is caught writing to our memory gets to finish before it is killed.
const (
	failedSealTimeout = 50 * time.Millisecond
	liveSealTimeout   = 10 * time.Second
)

// Verdict returns the cause for which a member has failed, or zero. It needs no lock, because the handshake that
// answers a liveness probe calls it.
func (e control) Verdict(member int) fault.Cause {
	if cause, ok := e.causes.Load(member); ok {
		return cause.(fault.Cause)
	}
	if e.isForgotten(member) {
		return fault.ForgottenCause
	}
	return 0
}

func (e *Engine) hasFailed(member int) bool {
	if p := e.known(member); p != nil {
		return p.cause != 0
	}
	return e.isForgotten(member)
}

// Verdicts returns those that are remembered, in the order learnt.
func (e control) Verdicts() []fault.Verdict {
	verdicts := make([]fault.Verdict, len(e.failed))
	for i, p := range e.failed {
		verdicts[i] = fault.Verdict{Member: p.id, Cause: p.cause}
	}
	return verdicts
}

// convict applies a verdict: it ends every operation that involves the member, and frees what it held.
func (e *Engine) convict(v fault.Verdict, source fault.Source) {
	if v.Member == e.cfg.Member {
		e.End(fault.Fenced{Cause: v.Cause})
		return
	}
	p := e.peer(v.Member)
	if p.gone() {
		return
	}
	if v.Cause == fault.Exited || v.Cause == fault.Left {
		p.drain()
	}
	p.cause, p.failedAt = v.Cause, time.Now()
	e.failed = append(e.failed, p)
	e.causes.Store(p.id, v.Cause)
	e.cfg.Logger.Info("member failed", zap.Int("peer", p.id), zap.Stringer("cause", v.Cause))
	p.traceFailed()
	p.dropAfterLoss()
	p.disconnect()
	for _, c := range e.contexts {
		c.noteFailure(p)
	}
	e.cfg.Owner.Convicted(v, source)
	e.later(e.failUnmatchable)
}

// drain reads what a member sent before it went. It is bounded, because a member that still runs could send for
// ever.
func (p *peer) drain() {
	const maxPolls = 1024
	for _, r := range p.rails.Links() {
		for i := 0; i < maxPolls && !r.IsBroken() && r.link.Poll(); i++ {
		}
	}
}

// dropAfterLoss drops a failed member's messages from the first incomplete one on, so that what is still delivered
// has no gap.
func (p *peer) dropAfterLoss() {
	type queue struct {
		c     *Context
		space uint8
	}
	firstLost := map[queue]uint64{}
	for _, m := range p.offers {
		s := queue{m.c, m.envelope.Space}
		if first, lost := firstLost[s]; !m.whole && (!lost || m.order < first) {
			firstLost[s] = m.order
		}
	}
	for s, order := range firstLost {
		s.c.dropMessages(func(m *Message) bool { return m.from == p && m.envelope.Space == s.space && m.order >= order })
	}
}

func (c *Context) noteFailure(p *peer) {
	rank, ok := 0, false
	if c.members != nil {
		rank, ok = c.RankOf(p.id)
	}
	if !ok {
		return
	}
	c.failures = append(c.failures, fault.Failure{Rank: rank, Cause: p.cause, At: p.failedAt})
	c.e.noteSetback()
	if c.maySend(rank) {
		c.disturbing = len(c.failures)
	}
	if len(c.failures) == 1 {
		c.beginReprieve()
	}
	direct, collective := c.failureOf(rank), c.spaceErr(p2p.Collective)
	firstLost := p.firstLost(c)
	for r := range c.requests() {
		switch {
		case r.Space == p2p.Collective && !c.reprieved:
			r.abort(collective)
		case r.Rank == rank && !r.outlives(firstLost):
			r.abort(direct)
		case r.pending():
			c.e.Fire(&r.signal)
		}
	}
	if !c.reprieved {
		c.interruptCollectives(collective)
	}
	c.dropMessages(func(m *Message) bool { return !c.keeps(m) })
	c.e.Fire(&c.changed)
}

// disconnect closes the links of a peer that is gone, and drops what was queued for it.
func (p *peer) disconnect() {
	if p.stopDials != nil {
		p.stopDials()
	}
	for _, r := range p.rails.Links() {
		p.removeRail(r, false)
		p.closeLink(r, p.farewell())
	}
	p.stream.Close()
	p.dials, p.stopDials = nil, nil
	p.unconnected, p.partialService, p.partial, p.routes = nil, nil, assembly{}, nil
	p.unflushed, p.unheard = fifo.Queue[unflushedSend]{}, nil
	p.rails.Clear()
	p.checkSealed()
}

// closeLink closes the link of a removed rail. If the peer is in the middle of a write to our memory, as a frozen
// one can be, it first waits for that to end.
func (p *peer) closeLink(r *rail, farewell transport.Farewell) {
	p.retractShared(r)
	if r.direct == nil || r.direct.Seal(farewell) {
		r.link.Close(farewell)
		return
	}
	if n := r.Lane.InFlight(); n > 0 {
		r.queue.Settle(n) // its own device would otherwise go on until Close
	}
	timeout := liveSealTimeout
	if p.cause != 0 {
		timeout = failedSealTimeout
	}
	e := p.e
	p.sealing++
	e.goroutines.Go(func() {
		r.direct.AwaitSealed(timeout)
		e.Lock()
		defer e.Unlock()
		r.link.Close(farewell)
		p.sealing--
		p.checkSealed()
	})
}

// checkSealed gives back the buffers that a peer which is gone could have written to.
func (p *peer) checkSealed() {
	p.sealed = p.gone() && p.sealing == 0
	if !p.sealed {
		return
	}
	for _, m := range p.offers {
		if t := m.transfer; t != nil && t.err != nil {
			t.end(t.err)
		}
	}
}

func (p *peer) farewell() transport.Farewell {
	var fenced fault.Fenced
	switch {
	case p.cause != 0:
		return farewellYouFailed | transport.Farewell(p.cause)
	case errors.As(p.e.err, &fenced):
		return farewellIFailed | transport.Farewell(fenced.Cause)
	case errors.Is(p.e.err, fault.ErrAborted):
		return farewellAborted
	case fault.Finished(p.e.err), errors.Is(p.e.err, fault.ErrJobDone):
		return farewellFinished
	}
	return farewellIFailed | transport.Farewell(fault.Left)
}

func (p *peer) onFarewell(f transport.Farewell) {
	cause := fault.Cause(f & farewellCause)
	switch f &^ farewellCause {
	case farewellIFailed:
		if cause.Valid() {
			p.e.convict(fault.Verdict{Member: p.id, Cause: cause}, fault.Relayed)
		}
	case farewellYouFailed:
		p.e.End(fault.Fenced{Cause: cause})
	case farewellAborted:
		// The reason comes by relay, or from etcd.
		p.rails.Finish()
	case farewellFinished:
		p.rails.Finish()
		p.e.cfg.Owner.Finished()
	}
}

// End stops the engine. Every operation ends with cause, which also decides what peers are told:
// that this member is fenced, that the job is aborted or has finished, or else that this member has left.
func (e *Engine) End(cause error) {
	if e.err != nil {
		return
	}
	// Final frames, such as the reason for an abort, go out before the links close.
	for _, p := range e.peers {
		if p != nil {
			p.pump()
		}
	}
	e.err, e.closing = cause, true
	e.traceEnd(cause)
	e.stopDials()
	for _, p := range e.peers {
		if p != nil {
			p.disconnect()
		}
	}
	for _, c := range e.contexts {
		for r := range c.requests() {
			r.abort(cause)
		}
		c.interruptCollectives(cause)
		c.dropMessages(func(*Message) bool { return true })
		e.Fire(&c.changed)
	}
	e.wakeNow()
	e.cfg.Owner.Ended(cause)
}
