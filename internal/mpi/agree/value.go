package agree

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
)

// Value is a contribution or a decision. Every field combines idempotently, because after a death
// a contribution may be counted twice. The lists hold ranks in rising order, and are never changed in place.
type Value struct {
	// Flags combine by AND, and Purposes by OR.
	Flags, Purposes uint64
	// Cleared combines by OR. It has the flags that the second group of an intercommunicator has not set.
	Cleared uint64
	// Dead and Absent are unions. An absent rank is alive, but has no such communicator.
	Dead, Absent []int
	// Acked is the intersection of the failures that the contributors had acknowledged.
	Acked []int
	// Note is the least that any contributor had, among those that are not empty.
	Note string
	// floor is an instance before which every contributor has decided them all.
	floor uint64
}

func (v *Value) merge(other *Value) {
	v.Flags &= other.Flags
	v.Purposes |= other.Purposes
	v.Cleared |= other.Cleared
	v.Dead, v.Absent = union(v.Dead, other.Dead), union(v.Absent, other.Absent)
	v.Acked = without(v.Acked, without(v.Acked, other.Acked))
	v.floor = min(v.floor, other.floor)
	if v.Note == "" || other.Note != "" && other.Note < v.Note {
		v.Note = other.Note
	}
}

// Unacknowledged returns the dead that some contributor had not acknowledged.
func (v *Value) Unacknowledged() []int { return without(v.Dead, v.Acked) }

// Excludes reports whether a rank is dead or absent.
func (v *Value) Excludes(rank int) bool { return has(v.Dead, rank) || has(v.Absent, rank) }

func has(set []int, rank int) bool {
	_, found := slices.BinarySearch(set, rank)
	return found
}

func union(a, b []int) []int {
	if len(b) == 0 {
		return a
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

func without(a, b []int) []int {
	return slices.DeleteFunc(slices.Clone(a), func(rank int) bool { return has(b, rank) })
}

type kind uint8

const (
	up      kind = iota // a subtree's contribution
	down                // the decision
	pull                // asks for an up message
	earlier             // a decision of an earlier ballot, which needs no answer
	kinds
)

// Message is what one Machine says to another.
type Message struct {
	kind     kind
	instance uint64
	// decidedIn is the ballot that decided value, if one has.
	ballot, decidedIn ballot
	value             Value
}

// Instance is the number of the agreement that the message is about.
func (m *Message) Instance() uint64 { return m.instance }

// IsPull reports a request for a contribution, which is sent only if that has not come first.
func (m *Message) IsPull() bool { return m.kind == pull }

// Append encodes the message.
func (m *Message) Append(b []byte) []byte {
	v := &m.value
	for _, n := range [...]uint64{uint64(m.kind), m.instance, uint64(m.ballot), uint64(m.decidedIn), v.Flags, v.Purposes, v.Cleared, v.floor} {
		b = wire.AppendUint(b, n)
	}
	return wire.AppendText(wire.AppendInts(wire.AppendInts(wire.AppendInts(b, v.Dead), v.Absent), v.Acked), v.Note)
}

// Decode reads a message for a group of the given size.
func (m *Message) Decode(b []byte, size int) error {
	r := wire.NewReader(b)
	m.kind, m.instance = kind(r.Below(int(kinds))), r.Uint()
	m.ballot, m.decidedIn = ballot(r.Below(size+1)), ballot(r.Below(size+1))
	m.value = Value{
		Flags: r.Uint(), Purposes: r.Uint(), Cleared: r.Uint(), floor: r.Uint(),
		Dead: r.Ints(), Absent: r.Ints(), Acked: r.Ints(), Note: r.Text(),
	}
	for _, set := range [...][]int{m.value.Dead, m.value.Absent, m.value.Acked} {
		if len(set) > 0 && (!slices.IsSorted(set) || set[len(set)-1] >= size) {
			r.Fail()
		}
	}
	return r.Err()
}
