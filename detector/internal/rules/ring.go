package rules

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/muster-ft/muster/internal/job/roster"
)

const (
	// firstTurn is how many of a member's successors act on it first. Each later turn has as many as all before.
	firstTurn = 4
	// counted is how many of those ahead are looked at. Beyond them, all are taken to be well.
	counted = 64
	// narrowest is the fewest predecessors whose leases are watched. It is also the second turn's end.
	narrowest = 2 * firstTurn
)

// ring is the members without a verdict, by number. A member is first of all its successors' business.
type ring struct {
	spares []int // in order
	// nearest has the distances to the predecessors that nothing is held against, if nearestKnown.
	nearest      []int
	nearestKnown bool

	// window is this member and the predecessors whose leases it watches. It is nil while all are watched.
	window                   []int
	width                    int
	windowStale, windowMoved bool
}

func (r *ring) ringChanged() { r.nearestKnown, r.windowStale = false, true }

func (j *judge) joinRing(spare int) {
	if i, found := slices.BinarySearch(j.spares, spare); !found && !j.hasFailed(spare) {
		j.spares = slices.Insert(j.spares, i, spare)
		j.ringChanged()
	}
}

func (r *ring) leaveRing(member int) {
	if i, found := slices.BinarySearch(r.spares, member); found {
		r.spares = slices.Delete(r.spares, i, i+1)
	}
	r.ringChanged()
}

// distance grows along the predecessors.
func (j *judge) distance(member int) int {
	return (j.self - member + roster.MaxMembers) % roster.MaxMembers
}

// predecessors yields the other members of the ring, nearest first.
func (j *judge) predecessors(yield func(int) bool) {
	spares := func(list []int) bool {
		for _, member := range slices.Backward(list) {
			if member != j.self && !yield(member) {
				return false
			}
		}
		return true
	}
	ranks := func(from, to int) bool {
		for member := from; member >= to; member-- {
			if !j.hasFailed(member) && !yield(member) {
				return false
			}
		}
		return true
	}
	below, _ := slices.BinarySearch(j.spares, j.self)
	_ = spares(j.spares[:below]) && ranks(min(j.self, j.ranks)-1, 0) && spares(j.spares[below:]) && ranks(j.ranks-1, j.self+1)
}

// turn is how many turns we leave a member to those that follow it more closely. So one expiry does not bring every
// member's probe down on a process that is already struggling, nor one relayed verdict every member's write on etcd.
func (j *judge) turn(member int) int {
	if !j.nearestKnown {
		j.nearest, j.nearestKnown = j.nearest[:0], true
		for other := range j.predecessors {
			if j.accusations[other] == nil && j.reports[other] == nil {
				j.nearest = append(j.nearest, j.distance(other))
				if len(j.nearest) == counted {
					break
				}
			}
		}
	}
	ahead, _ := slices.BinarySearch(j.nearest, j.distance(member))
	if ahead == counted {
		// The numbers that spares have used up are left out.
		members := j.ranks + len(j.spares)
		ahead = max(counted, (j.place(j.self)-j.place(member)+members)%members)
	}
	return bits.Len(uint(ahead / firstTurn))
}

func (j *judge) place(member int) int {
	below, _ := slices.BinarySearch(j.spares, member)
	return min(member, j.ranks) + below
}

// WatchFew has this member hear only of the leases in its Window. Every rank must have registered.
func (j *judge) WatchFew() {
	if j.window == nil {
		j.window, j.width, j.windowStale, j.windowMoved = []int{j.self}, narrowest, true, true
	}
}

// Window returns this member and the predecessors whose leases it must hear of, if Next has changed them. Their present
// state must then be told again.
func (j *judge) Window() (members []int, moved bool) {
	moved, j.windowMoved = j.windowMoved, false
	return j.window, moved
}

func (j *judge) watches(member int) bool {
	return j.window == nil || j.distance(member) <= j.distance(j.window[len(j.window)-1])
}

// reviewWindow has the window reach past any run of expired leases, to firstTurn members that can do the same. So each
// member has a live one that watches it, however many neighbours die together. A member that may not accuse does not widen
// its window, or all would when etcd dropped every lease.
func (j *judge) reviewWindow(inStanding bool) {
	if j.window == nil || !j.windowStale {
		return
	}
	width, needed, leased := narrowest, 0, 0
	for member := range j.predecessors {
		needed++
		if j.accusations[member] == nil {
			leased++
		}
		if leased == firstTurn {
			break
		}
	}
	for width < needed {
		width *= 4
	}
	j.windowStale = width > j.width && !inStanding
	if !j.windowStale {
		j.width = width
	}
	window := append(make([]int, 0, 1+j.width), j.self)
	for member := range j.predecessors {
		window = append(window, member)
		if len(window) > j.width {
			break
		}
	}
	if !slices.Equal(window, j.window) {
		j.window, j.windowMoved, j.nearestKnown = window, true, false
		maps.DeleteFunc(j.accusations, func(member int, _ *accusation) bool { return !j.watches(member) })
		maps.DeleteFunc(j.restoredAt, func(member int, _ int64) bool { return !j.watches(member) })
	}
}
