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

// directRetries is how often a get or a put is tried again before the next rung takes over.
const directRetries = 4

// mover is the end of a transfer that does a get or a put.
type mover interface {
	protocol() cost.Protocol
	request() *request
	// move copies a leading part of piece. It says how much it asked the link for, and how much it got.
	move(direct transport.Direct, region wire.Region, piece span.Span) (asked, moved int, err error)
	moved(piece span.Span)
	gaveUp(left span.Span)
}

// attempt is one rung of direct copying, with its retries.
type attempt struct {
	p      *peer
	mover  mover // nil unless running
	region wire.Region
	left   span.Span
	// queued is set while it is among the engine's tasks, which can outlast the transfer.
	queued  bool
	retries backoff.BackOff
	timer   *time.Timer
	// lane is the rail at which it waits for its turn, or for the device.
	lane *rail
}

func (a *attempt) begin(p *peer, m mover, region wire.Region, left span.Span) {
	a.p, a.mover, a.region, a.left = p, m, region, left
	a.resume()
}

func (a *attempt) resume() {
	if !a.queued {
		a.queued = true
		a.p.e.schedule(a)
	}
}

func (a *attempt) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.lane != nil {
		a.leaveLine()
	}
	a.mover, a.retries, a.timer = nil, nil, nil
}

func (a *attempt) reusable() attempt { return attempt{queued: a.queued} }

func (a *attempt) step() bool {
	if a.mover != nil {
		a.advance()
	}
	a.queued = a.mover != nil && a.timer == nil && a.lane == nil
	return a.queued
}

func (a *attempt) advance() {
	m, e := a.mover, a.p.e
	asked, n, err := 0, 0, transport.ErrRefused
	rail := a.lane
	if rail == nil {
		rail = a.p.railTo(a.region)
	}
	if rail != nil {
		if rail.Lender != nil && !a.takeTurn(rail) {
			return
		}
		asked, n, err = m.move(rail.direct, a.region, span.Span{Start: a.left.Start, End: min(a.left.End, a.left.Start+stepBytes)})
		rail.traffic.countDirect(m.protocol(), n)
	}
	if a.lane != nil {
		if errors.Is(err, transport.ErrPending) {
			return
		}
		// This says that the path works. It is no sign that the peer runs, so the rail has not heard it.
		rail.proved = rail.proved || n > 0
		a.leaveLine()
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
	switch delay := a.retries.NextBackOff(); {
	case errors.Is(err, transport.ErrSealed):
		// The peer is dead or has dropped the rail, and we are about to learn which. Falling back
		// now could be towards a dead peer.
		a.retries = nil
		a.retryIn(time.Millisecond)
	case delay == backoff.Stop || errors.Is(err, transport.ErrRefused):
		e.cfg.Logger.Info("direct copy failed", zap.Int("peer", a.p.id), zap.Stringer("protocol", m.protocol()), zap.Error(err))
		a.stop()
		m.gaveUp(a.left)
	default:
		e.counters.retries[m.protocol()]++
		m.request().traceStep("retry", m.protocol(), err)
		a.retryIn(delay)
	}
}

func (a *attempt) retryIn(delay time.Duration) {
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
