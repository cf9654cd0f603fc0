// Package span tracks which parts of a message have arrived.
package span

import (
	"slices"
	"sort"
)

// Span is the bytes from Start up to End.
type Span struct{ Start, End int }

// Len returns the number of bytes.
func (s Span) Len() int { return s.End - s.Start }

// Set is a union of spans. It is empty when zero.
type Set struct {
	spans []Span // sorted, with gaps between them
}

// Add includes s, and returns how many of its bytes were new.
func (set *Set) Add(s Span) int {
	if s.Len() == 0 {
		return 0
	}
	first := sort.Search(len(set.spans), func(i int) bool { return set.spans[i].End >= s.Start })
	last, known := first, 0
	for ; last < len(set.spans) && set.spans[last].Start <= s.End; last++ {
		known += set.spans[last].Len()
	}
	if last > first {
		s = Span{min(s.Start, set.spans[first].Start), max(s.End, set.spans[last-1].End)}
	}
	set.spans = slices.Replace(set.spans, first, last, s)
	return s.Len() - known
}

// Reset empties the set and keeps its memory.
func (set *Set) Reset() { set.spans = set.spans[:0] }
