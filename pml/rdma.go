package pml

import (
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/span"
	"github.com/muster-ft/muster/transport"
)

// directRetries is how often a get or a put is tried again before the transfer falls back to the next protocol.
const directRetries = 4

// sealedRetries is that number for ErrSealed. They are a millisecond apart, so the link has a second or more to break.
const sealedRetries = 1000

// rdmaSide is the end of a transfer that does a get or a put.
type rdmaSide interface {
	protocol() cost.Protocol
	request() *request
	// move copies a leading part of piece. It says how much it asked the link for, and how much it got.
	move(direct transport.Direct, region wire.Region, piece span.Span) (asked, moved int, err error)
	moved(piece span.Span)
	fallBack(left span.Span)
}

// rdmaOp is the get or put of one range, with its retries.
type rdmaOp struct {
	p      *peer
	side   rdmaSide // nil unless running
	region wire.Region
	left   span.Span
	// queued is set while it is among the engine's tasks, which can outlast the transfer.
	queued  bool
	retries backoff.BackOff
	sealed  int // how often it has had ErrSealed
	timer   *time.Timer
	// queuedAt is the rail whose device it is using or waiting for.
	queuedAt *rail
}

func (a *rdmaOp) begin(p *peer, m rdmaSide, region wire.Region, left span.Span) {
	a.p, a.side, a.region, a.left = p, m, region, left
	a.resume()
}

func (a *rdmaOp) resume() {
	if !a.queued {
		a.queued = true
		a.p.e.schedule(a)
	}
}

func (a *rdmaOp) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.queuedAt != nil {
		a.leaveQueue()
	}
	a.side, a.retries, a.sealed, a.timer = nil, nil, 0, nil
}

func (a *rdmaOp) reusable() rdmaOp { return rdmaOp{queued: a.queued} }

func (a *rdmaOp) step() bool {
	if a.side != nil {
		a.advance()
	}
	a.queued = a.side != nil && a.timer == nil && a.queuedAt == nil
	return a.queued
}

func (a *rdmaOp) advance() {
	m, e := a.side, a.p.e
	asked, n, err := 0, 0, transport.ErrRefused
	rail := a.queuedAt
	if rail == nil {
		rail = a.p.railTo(a.region)
	}
	if rail != nil {
		if rail.Lender != nil && !a.joinQueue(rail) {
			return
		}
		asked, n, err = m.move(rail.direct, a.region, span.Span{Start: a.left.Start, End: min(a.left.End, a.left.Start+stepBytes)})
		rail.traffic.countDirect(m.protocol(), n)
	}
	if a.queuedAt != nil {
		if errors.Is(err, transport.ErrPending) {
			return
		}
		// The path works. But a device answers for a frozen process too, so this does not count as hearing from
		// the peer.
		if n > 0 {
			rail.NoteReceived()
		}
		a.leaveQueue()
	}
	if n > 0 {
		if n < asked {
			e.counters.retries[m.protocol()]++
			m.request().traceStep("retry", m.protocol(), err)
		}
		a.left.Start += n
		a.retries = nil
		m.moved(span.Span{Start: a.left.Start - n, End: a.left.Start})
		return
	}
	if a.retries == nil {
		a.retries = backoff.WithMaxRetries(newBackoff(200*time.Microsecond, 10*time.Millisecond), directRetries)
	}
	delay := a.retries.NextBackOff()
	switch {
	case errors.Is(err, transport.ErrSealed) && a.sealed < sealedRetries:
		// The peer is dead or has dropped the rail, and we are about to learn which. Falling back
		// now could be towards a dead peer.
		a.retries = nil
		a.sealed++
		a.retryIn(time.Millisecond)
	case delay == backoff.Stop || errors.Is(err, transport.ErrRefused):
		e.cfg.Logger.Info("direct copy failed", zap.Int("peer", a.p.id), zap.Stringer("protocol", m.protocol()), zap.Error(err))
		a.stop()
		m.fallBack(a.left)
	default:
		e.counters.retries[m.protocol()]++
		m.request().traceStep("retry", m.protocol(), err)
		a.retryIn(delay)
	}
}

func (a *rdmaOp) retryIn(delay time.Duration) {
	e := a.p.e
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		e.Lock()
		defer e.Unlock()
		if a.timer == timer {
			a.timer = nil
			a.resume()
		}
	})
	a.timer = timer
}
