// Package reply is what a member says of itself when `muster status` asks. Its numbers are members',
// whatever ranks they have in a communicator.
package reply

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Reply is a member's state at one moment.
type Reply struct {
	Waits []Wait `json:"waits,omitempty"`
	// Omitted counts the waits that did not fit.
	Omitted int    `json:"omitted,omitempty"`
	Rails   []Rail `json:"rails,omitempty"`
	// Unreached are the live members to which it needs a link and has none.
	Unreached []int `json:"unreached,omitempty"`
	// Queued are the requests for the locks on its own windows that have to wait.
	Queued []Queued `json:"queued,omitempty"`
}

// Kind says what sort of thing is waited for.
type Kind string

// The kinds.
const (
	Receive    Kind = "receive"
	Send       Kind = "send"
	Probe      Kind = "probe"
	Collective Kind = "collective"
	Agreement  Kind = "agreement"
	Spare      Kind = "spare"
	Window     Kind = "window"
	Lock       Kind = "lock"
	Close      Kind = "close"
	Join       Kind = "join"
)

// Wait is an operation that has not finished.
type Wait struct {
	Kind Kind   `json:"kind"`
	Call string `json:"call"`
	Comm string `json:"comm,omitempty"`
	// On are the members that must act next. Any is set instead for a wildcard.
	On  []int `json:"on,omitempty"`
	Any bool  `json:"any,omitempty"`
	Tag *int  `json:"tag,omitempty"`
	// Target is the member whose memory a lock is on.
	Target *int `json:"target,omitempty"`
	// Blocked is false for an operation that has been begun, and that no goroutine is waiting for.
	Blocked bool `json:"blocked"`
}

// Rail is a local rail that has had a link.
type Rail struct {
	Transport string `json:"transport"`
	Name      string `json:"name"`
	Links     int    `json:"links"`
	Failovers int    `json:"failovers"`
}

// Queued is a member's request for a lock.
type Queued struct {
	Comm    string `json:"comm"`
	Member  int    `json:"member"`
	Holders []int  `json:"holders"`
}

// The bounds keep the replies of a large job from burdening etcd.
const maxWaits, maxMembers, maxQueued = 32, 64, 1024

// Encode cuts the reply down to its bounds, keeping blocked waits before others.
func (r *Reply) Encode() []byte {
	slices.SortStableFunc(r.Waits, func(a, b Wait) int { return cmp.Compare(a.urgency(), b.urgency()) })
	r.Omitted = max(0, len(r.Waits)-maxWaits)
	r.Waits, r.Queued, r.Unreached = first(r.Waits, maxWaits), first(r.Queued, maxQueued), first(r.Unreached, maxMembers)
	for i := range r.Waits {
		r.Waits[i].On = first(slices.Compact(slices.Sorted(slices.Values(r.Waits[i].On))), maxMembers)
	}
	for i := range r.Queued {
		r.Queued[i].Holders = first(r.Queued[i].Holders, maxMembers)
	}
	encoded, _ := json.Marshal(r) // plain data cannot fail to encode
	return encoded
}

func (w *Wait) urgency() int {
	if w.Blocked {
		return 0
	}
	return 1
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }
