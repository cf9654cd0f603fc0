// Package railset decides how the links to one peer are used: which to keep, which carries the numbered stream,
// which to dial, and how the chunks, gets and puts of large messages are striped over them. The caller owns the links,
// and passes the time in.
package railset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/pml/internal/fsm"
)

// State is the state of a set as a whole.
type State uint8

// The states of a set.
const (
	Unconnected  State = iota // there has been no rail, or none since an eviction
	Connected                 // there is one, though it may have stalled
	Disconnected              // the last fell silent, or was dropped for a twin that has not come
	Severed                   // the last was closed or reset, as happens when a process ends
	Finished                  // the peer has said that it will not answer again, so it needs no rail
)

type event uint8

const (
	add event = iota
	loseLast
	severLast
	finish
	rest
)

var transitions = fsm.New([]fsm.Rule[State, event]{
	{From: []State{Unconnected, Disconnected, Severed}, On: add, To: Connected},
	{From: []State{Connected}, On: loseLast, To: Disconnected},
	{From: []State{Connected}, On: severLast, To: Severed},
	{From: []State{Connected, Disconnected, Severed}, On: finish, To: Finished},
	{From: []State{Disconnected}, On: rest, To: Unconnected},
})

// Link is a pointer to a struct that embeds a Rail.
type Link interface {
	comparable
	rail() *Rail
}

// Set is the rails to one peer. The zero Set is Unconnected.
type Set[L Link] struct {
	// Primary carries this end's stream, and Inbound the peer's. Either may be nil.
	Primary, Inbound L
	// All is for reading only.
	All []L
	// Candidates are lossless links of which the peer has yet to choose one. They too are for reading only.
	Candidates []L
	// Higher is set if this member's number is above the peer's.
	Higher bool
	// Pending are the ranges that wait to be sent in chunks.
	Pending fifo.Queue[Range]

	state  State
	routes []*Route
	narrow bool
}

func (s *Set[L]) step(e event) { s.state = transitions[s.state][e] }

// EverConnected reports that there is a rail, or that one was lost and not evicted.
func (s *Set[L]) EverConnected() bool { return s.state != Unconnected }

// Finish notes that the peer will not answer again, so that losing its rails is no failure.
func (s *Set[L]) Finish() { s.step(finish) }

func (s *Set[L]) has(holds func(*Rail) bool) bool {
	return slices.ContainsFunc(s.All, func(l L) bool { return holds(l.rail()) })
}

// supersedes reports that other is not needed beside r. When both ends dial one rail at once, both keep the link
// that the lower member dialed, unless it is lossless: see choice.go.
func (s *Set[L]) supersedes(r, other *Rail) bool {
	return r.lossless || !other.lossless && r.Path == other.Path && s.Higher && !r.dialed && other.dialed
}

// replaces reports that whoever dialed the new link r must have lost old.
func replaces(r, old *Rail) bool {
	return !old.lossless && r.Path == old.Path && r.dialed == old.dialed
}

// Redundant reports that a new link should be closed, since one in the set does its job.
func (s *Set[L]) Redundant(l L) bool {
	return s.has(func(old *Rail) bool { return s.supersedes(old, l.rail()) && !old.IsStalled() })
}

// Add takes a link that is not Redundant. It returns those that the link displaces, for the caller to Remove
// before it calls Elect.
func (s *Set[L]) Add(l L) (displaced []L) {
	r := l.rail()
	for _, other := range s.All {
		if old := other.rail(); old.IsStalled() || s.supersedes(r, old) || replaces(r, old) {
			displaced = append(displaced, other)
		}
	}
	s.withdraw(l)
	s.All = append(s.All, l)
	s.step(add)
	return displaced
}

// Remove takes a rail out, and queues its unacknowledged chunks for the others. severed says that the link was
// closed or reset, and did not just fall silent.
func (s *Set[L]) Remove(l L, severed bool) {
	var none L
	r := l.rail()
	r.step(remove)
	if s.IsCandidate(l) {
		s.withdraw(l)
		return
	}
	s.All = slices.DeleteFunc(s.All, func(other L) bool { return other == l })
	if s.Primary == l {
		s.Primary = none
	}
	if s.Inbound == l {
		s.Inbound = none
	}
	for r.unacked.Len() > 0 {
		s.Pending.Push(r.unacked.Pop().Range)
	}
	if len(s.All) > 0 {
		return
	}
	s.narrow = false
	if severed {
		s.step(severLast)
	} else {
		s.step(loseLast)
	}
}

// Narrow has one working link serve for all the routes of its tier, until the set has no link.
func (s *Set[L]) Narrow() { s.narrow = true }

// Clear drops the routes and the pending ranges of a peer that is gone.
func (s *Set[L]) Clear() { s.routes, s.Pending = nil, fifo.Queue[Range]{} }

// Rest follows the removal of all the rails by an eviction.
func (s *Set[L]) Rest() {
	s.Clear()
	s.All = nil
	s.step(rest)
}

// Elect returns the rail that should be Primary. The stream moves only off a shunned rail, to a better tier, or to a
// lossless link, which it never leaves. A stream that has no rail takes the nearest of the best.
func (s *Set[L]) Elect() L {
	var none L
	best := s.Primary
	for _, l := range s.All {
		if best == none {
			best = l
		}
		r, b := l.rail(), best.rail()
		switch {
		case r.lossless:
			return l
		case r.shunned != b.shunned:
			if b.shunned {
				best = l
			}
		case r.Tier < b.Tier || best != s.Primary && r.Tier == b.Tier && r.Lane.Distance < b.Lane.Distance:
			best = l
		}
	}
	return best
}

// sameTier reports that the stream could move from the primary to l, and that chunks may use both.
func (s *Set[L]) sameTier(l L) bool {
	return l != s.Primary && !s.Primary.rail().lossless && l.rail().Tier == s.Primary.rail().Tier
}

// PeerResumed notes that the peer's stream now arrives on l. It reports that this end's should move there too:
// the peer has found the rail dead that both were on, and finding that out again would take as long once more.
func (s *Set[L]) PeerResumed(l L, failedOver bool) (follow bool) {
	follow = failedOver && s.Inbound == s.Primary && s.sameTier(l) && !l.rail().shunned
	s.Inbound = l
	return follow
}

// CountsAsFailure reports whether the loss of a rail is worth reporting. It is not if the rail never worked, or
// has a twin, or is about to: the peer may drop a duplicate before this end does, and its close code is lost if
// data was waiting ahead of it.
func (s *Set[L]) CountsAsFailure(l L) bool {
	r := l.rail()
	crossed := !s.Higher && !r.dialed && !r.IsStalled() &&
		slices.ContainsFunc(s.routes, func(route *Route) bool { return route.IsDialing() && route.Covers(r) })
	return s.state != Finished && r.everReceived && !crossed &&
		!s.has(func(other *Rail) bool { return other != r && (other.Path == r.Path || s.supersedes(other, r)) })
}

// Reach sums the set up for the failure detector.
func (s *Set[L]) Reach() fault.Reach {
	switch {
	case s.state == Finished || s.has(func(r *Rail) bool { return !r.IsStalled() }):
		return fault.Linked
	case s.state == Severed:
		return fault.Severed
	}
	return fault.Silent
}

// Check returns the first invariant that does not hold. They need not between Add or Remove and Elect.
func (s *Set[L]) Check() error {
	var none L
	switch {
	case s.state != Finished && (s.state == Connected) != (len(s.All) > 0):
		return fmt.Errorf("the rail set has %d rails in state %d", len(s.All), s.state)
	case (len(s.All) > 0 || s.Primary != none) && !slices.Contains(s.All, s.Primary):
		return errors.New("the primary is not one of the rails")
	case s.Inbound != none && !slices.Contains(s.All, s.Inbound):
		return errors.New("the peer's stream arrives on a rail that has been removed")
	case s.Elect() != s.Primary:
		return errors.New("the primary is shunned, or not of the best tier")
	}
	for _, l := range s.All {
		switch r := l.rail(); {
		case r.IsRemoved():
			return fmt.Errorf("rail %s is one of %d in state %d", r.Local, len(s.All), r.state)
		case r.lossless && len(s.All) > 1:
			return fmt.Errorf("a lossless link is one of %d", len(s.All))
		case r.Lane.InFlight() > r.Lane.Depth:
			return fmt.Errorf("rail %s has %d gets and puts in flight, and room for %d", r.Local, r.Lane.InFlight(), r.Lane.Depth)
		case r.acked > r.sent || (r.acked == r.sent) != (r.unacked.Len() == 0):
			return fmt.Errorf("rail %s has %d chunks for %d unacknowledged bytes", r.Local, r.unacked.Len(), r.sent-r.acked)
		}
	}
	return nil
}
