// Package history records what a job did under faults, and judges the record afterwards.
package history

import (
	"iter"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Time is a reading of the kernel's monotonic clock, which all containers on a host share.
type Time = time.Duration

// Now reads the clock.
func Now() Time {
	var ts unix.Timespec
	// It fails only for a clock that does not exist.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts)
	return Time(ts.Nano())
}

// Kind says what an Event records, and so which of its fields are set.
type Kind string

// The kinds of event. Sending, Proposing and Shrinking are written before their call is made, so
// that they outlive a rank that dies in it. The rest are written afterwards.
const (
	Joined    Kind = "joined"
	Sending   Kind = "sending"   // Peer, Seq
	Received  Kind = "received"  // Peer, Seq, and Text if the content was wrong
	Broken    Kind = "broken"    // Peer: a receive from it ended with ErrProcFailed
	Proposing Kind = "proposing" // Seq, Flags, Ranks: the communicator's members
	Agreed    Kind = "agreed"    // Seq, Flags, Failed
	Shrinking Kind = "shrinking" // Seq
	Shrunk    Kind = "shrunk"    // Seq, Ranks: the new communicator's members
	Verdict   Kind = "verdict"   // Peer, Text: the cause
	Closing   Kind = "closing"   // Ranks: the failed ranks, as World lists them now
	Closed    Kind = "closed"
	Fenced    Kind = "fenced"  // Text
	Crashed   Kind = "crashed" // Text: an error or a result that no fault excuses
)

// Event is one thing that a rank did or learnt. Ranks are numbered as in World.
type Event struct {
	At   Time `json:"at"`
	Rank int  `json:"rank"`
	Kind Kind `json:"kind"`
	Peer int  `json:"peer,omitempty"`
	// Seq counts the messages to one peer, or the rounds of agreement, from 1.
	Seq    int    `json:"seq,omitempty"`
	Flags  uint64 `json:"flags,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	Ranks  []int  `json:"ranks,omitempty"`
	Text   string `json:"text,omitempty"`
}

// History is one run of a job. Each rank's events are in the order in which it wrote them.
type History struct {
	Size   int     `json:"size"`
	Faults []Fault `json:"faults"`
	Events []Event `json:"events"`
}

// Ranks lists all the ranks.
func (h *History) Ranks() []int {
	ranks := make([]int, h.Size)
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}

// Of yields the events of one kind.
func (h *History) Of(kind Kind) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for _, e := range h.Events {
			if e.Kind == kind && !yield(e) {
				return
			}
		}
	}
}

// First returns a rank's first event of one kind.
func (h *History) First(rank int, kind Kind) (Event, bool) {
	for e := range h.Of(kind) {
		if e.Rank == rank {
			return e, true
		}
	}
	return Event{}, false
}

// Span returns the times of the first event and the last.
func (h *History) Span() (first, last Time) {
	for i, e := range h.Events {
		if i == 0 || e.At < first {
			first = e.At
		}
		last = max(last, e.At)
	}
	return first, last
}

// Lost lists the ranks that were killed, fenced, or declared failed by anyone.
func (h *History) Lost() []int {
	lost := h.killed()
	for _, e := range h.Events {
		if rank, ok := e.condemns(); ok {
			lost = append(lost, rank)
		}
	}
	slices.Sort(lost)
	return slices.Compact(lost)
}

// Survivors lists the ranks that are not lost.
func (h *History) Survivors() []int { return Without(h.Ranks(), h.Lost()) }

func (e Event) condemns() (rank int, ok bool) {
	if e.Kind == Verdict {
		return e.Peer, true
	}
	return e.Rank, e.Kind == Fenced
}

func (h *History) killed() []int {
	var ranks []int
	for _, f := range h.Faults {
		if f.Action == Kill {
			ranks = append(ranks, f.Ranks...)
		}
	}
	return ranks
}

// pair is an ordered pair of ranks.
type pair struct{ from, to int }

func pairs(ranks []int) []pair {
	var all []pair
	for _, from := range ranks {
		for _, to := range Without(ranks, []int{from}) {
			all = append(all, pair{from, to})
		}
	}
	return all
}

// verdicts says when each rank (from) first learnt of the failure of another (to).
func (h *History) verdicts() map[pair]Event {
	first := map[pair]Event{}
	for e := range h.Of(Verdict) {
		if _, known := first[pair{e.Rank, e.Peer}]; !known {
			first[pair{e.Rank, e.Peer}] = e
		}
	}
	return first
}

// step is one message between a pair.
type step struct {
	pair
	seq int
}

// sendings says when each message was passed to the library.
func (h *History) sendings() map[step]Time {
	began := map[step]Time{}
	for e := range h.Of(Sending) {
		began[step{pair{e.Rank, e.Peer}, e.Seq}] = e.At
	}
	return began
}

// message names what a Received event received.
func (e Event) message() step { return step{pair{e.Peer, e.Rank}, e.Seq} }

// turn is one rank's part in a round.
type turn struct{ rank, round int }

func (e Event) turn() turn { return turn{e.Rank, e.Seq} }

func (h *History) turns(kind Kind) map[turn]Event {
	events := map[turn]Event{}
	for e := range h.Of(kind) {
		events[e.turn()] = e
	}
	return events
}

// Without returns the elements of all that are not in some.
func Without(all, some []int) []int {
	return slices.DeleteFunc(slices.Clone(all), func(n int) bool { return slices.Contains(some, n) })
}
