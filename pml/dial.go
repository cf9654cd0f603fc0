package pml

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/pml/internal/idle"
	"github.com/muster-ft/muster/pml/internal/railset"
)

// route is one of a peer's rails, and the state of dialing it.
type route struct {
	mesh.Route
	state   *railset.Route
	backoff backoff.BackOff
	delay   time.Duration      // before the next attempt
	stop    context.CancelFunc // of the latest attempt
}

// hurry has the next attempt made without delay.
func (r *route) hurry() {
	r.backoff.Reset()
	r.delay = 0
}

// newBackoff returns exponential delays without end.
func newBackoff(first, longest time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(first), backoff.WithMaxInterval(longest), backoff.WithMaxElapsedTime(0))
}

// connectLazy connects to a member soon, unless it connects first. A rank that waits on a peer needs a
// link to hear of its Close, and to get the kernel's proof of its death.
func (e *Engine) connectLazy(member int) {
	if p := e.peer(member); !p.dialsLazily && p.routes == nil && member != e.cfg.Member && !p.gone() {
		p.dialsLazily = true
		e.lazyDials = append(e.lazyDials, p)
		if len(e.lazyDials) == 1 {
			e.lazyDialsSince = e.now()
			e.needSweep()
		}
	}
}

// startLazyDials runs at each sweep. It lets a whole period pass first, so that a sweep which was due anyway does
// not start dials in the middle of a recovery.
func (e *Engine) startLazyDials() {
	if len(e.lazyDials) > 0 && e.now() < e.lazyDialsSince+idle.SweepEvery {
		e.needSweep()
		return
	}
	for _, p := range e.lazyDials {
		p.dialsLazily = false
		p.connect()
	}
	e.lazyDials = nil
}

func (p *peer) whenConnected(start func()) {
	if !p.gone() {
		p.unconnected = append(p.unconnected, start)
		p.connect()
	}
}

// connect dials each rail that is needed and has no link.
func (p *peer) connect() {
	e := p.e
	if p.gone() || p.id == e.cfg.Member {
		return
	}
	if p.routes == nil {
		p.routes = []*route{}
		for _, found := range e.cfg.Network.Routes(p.id) {
			p.routes = append(p.routes, &route{
				Route: found, state: p.rails.AddRoute(found.Tier, found.Rail),
				backoff: newBackoff(2*time.Millisecond, 500*time.Millisecond),
			})
		}
	}
	if p.dials == nil {
		p.dials, p.stopDials = context.WithCancel(e.dials)
	}
	for _, route := range p.routes {
		if !route.state.IsDialing() && p.rails.Needs(route.state) {
			route.state.BeginDial()
			first := !p.rails.EverConnected() && route.delay == 0
			if first {
				e.dialing++
			}
			ctx, stop := context.WithCancel(p.dials)
			route.stop = stop
			delay := route.delay
			e.goroutines.Go(func() { p.dial(ctx, route, delay, first) })
		}
	}
	p.updateReach()
}

// dial makes one attempt, after a delay, and then has connect decide on the next. The caller holds no lock.
func (p *peer) dial(ctx context.Context, route *route, delay time.Duration, first bool) {
	e := p.e
	var conn mesh.Conn
	var err error
	if delay > 0 && !p.shouldDialAfter(ctx, route, delay) {
		err = context.Canceled
	} else {
		conn, err = e.cfg.Network.Dial(ctx, p.id, route.Route)
	}

	e.Lock()
	defer e.Unlock()
	route.stop()
	route.state.EndDial()
	route.delay = route.backoff.NextBackOff()
	if first {
		e.dialing--
	}
	var fenced fault.Fenced
	switch {
	case err == nil:
		e.addLink(conn)
	case errors.As(err, &fenced) && !p.gone():
		e.End(fenced)
	case errors.Is(err, mesh.ErrUnusable):
		e.End(err)
	case !errors.Is(err, context.Canceled):
		route.state.Fail()
		e.cfg.Logger.Debug("dial failed", zap.Int("peer", p.id), zap.String("rail", route.Rail), zap.Error(err))
	}
	// An eviction drops the routes, and lets their attempts run out.
	if err == nil || slices.Contains(p.routes, route) {
		p.connect()
	}
}

func (p *peer) shouldDialAfter(ctx context.Context, route *route, delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return false
	}
	p.e.Lock()
	defer p.e.Unlock()
	return slices.Contains(p.routes, route) && p.rails.Needs(route.state)
}

// stopReplacing ends the attempt to replace a rail that has answered after all.
func (p *peer) stopReplacing(r *rail) {
	for _, route := range p.routes {
		if route.state.IsDialing() && route.state.Covers(&r.Rail) {
			route.stop()
		}
	}
}

// redial follows the loss of a rail: at once if it had worked, and else with growing delays.
func (p *peer) redial(lost *rail) {
	for _, route := range p.routes {
		if route.state.RailLost(&lost.Rail) {
			route.hurry()
		}
	}
	p.connect()
}
