package railset

import (
	"slices"

	"github.com/muster-ft/muster/pml/internal/fsm"
)

type routeState uint8

const (
	idle      routeState = iota // it is untried, or has worked
	dialing                     // from idle
	failed                      // no link on it has carried anything since an attempt failed
	redialing                   // from failed
)

type routeEvent uint8

const (
	dial routeEvent = iota
	dialEnded
	foundBad
	foundGood
)

var routeTransitions = fsm.New([]fsm.Rule[routeState, routeEvent]{
	{From: []routeState{idle}, On: dial, To: dialing},
	{From: []routeState{failed}, On: dial, To: redialing},
	{From: []routeState{dialing}, On: dialEnded, To: idle},
	{From: []routeState{redialing}, On: dialEnded, To: failed},
	{From: []routeState{idle}, On: foundBad, To: failed},
	{From: []routeState{dialing}, On: foundBad, To: redialing},
	{From: []routeState{failed}, On: foundGood, To: idle},
	{From: []routeState{redialing}, On: foundGood, To: dialing},
})

// Route is one of the peer's rails, as something to dial.
type Route struct {
	tier  int
	name  string // the peer's
	state routeState
}

// AddRoute adds a route that is untried.
func (s *Set[L]) AddRoute(tier int, name string) *Route {
	route := &Route{tier: tier, name: name}
	s.routes = append(s.routes, route)
	return route
}

func (route *Route) step(e routeEvent) { route.state = routeTransitions[route.state][e] }

// Covers reports that a rail leads where the route does.
func (route *Route) Covers(r *Rail) bool { return r.Tier == route.tier && r.Remote == route.name }

// IsDialing reports that an attempt is under way, or waiting out its delay.
func (route *Route) IsDialing() bool { return route.state == dialing || route.state == redialing }

// BeginDial notes the start of an attempt.
func (route *Route) BeginDial() { route.step(dial) }

// EndDial notes the end of an attempt, whatever came of it.
func (route *Route) EndDial() { route.step(dialEnded) }

// Fail notes that an attempt has failed, which lets the next tier be tried.
func (route *Route) Fail() { route.step(foundBad) }

// RailLost is called for every route when a rail has failed. It reports that the rail was this route's and had
// worked, so that it should be dialed again without delay.
func (route *Route) RailLost(r *Rail) (atOnce bool) {
	switch {
	case !route.Covers(r):
		return false
	case r.everReceived:
		route.step(foundGood)
	default:
		route.step(foundBad)
	}
	return r.everReceived
}

// Needs reports that a route has no working link, and that no better tier has one or is still untried. A
// lossless link serves for all routes.
func (s *Set[L]) Needs(route *Route) bool {
	serves := func(r *Rail) bool {
		return !r.IsStalled() && (r.lossless || route.Covers(r) || r.Tier < route.tier || s.narrow && r.Tier == route.tier)
	}
	mayServe := func(other *Route) bool {
		return other.tier < route.tier && (other.state == idle || other.state == dialing)
	}
	return s.state != Finished && len(s.Candidates) == 0 && !s.has(serves) && !slices.ContainsFunc(s.routes, mayServe)
}
