package datatype

import (
	"cmp"
	"slices"
)

// Overlap reports whether a and b share memory.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}

// Collide is a quick test for shared memory. It is exact for contiguous buffers; of a layout, which
// may interleave with another, it looks at the first piece only.
func Collide(a, b Buffer) bool { return Overlap(a.firstPiece(), b.firstPiece()) }

func (b Buffer) firstPiece() []byte {
	switch l := b.layout; {
	case l == nil:
		return b.Extent()
	case l.runs == nil:
		return l.memory[:l.block]
	default:
		return l.memory[l.runs[0].offset:][:l.runs[0].length]
	}
}

// Relation says how two buffers lie in memory.
type Relation uint8

// The relations.
const (
	Apart Relation = iota
	// Within means that one buffer is exactly a given part of the other.
	Within
	Overlapping
)

// Relate compares small with large, and with the part of large that starts at offset.
func Relate(small, large Buffer, offset int) Relation {
	if !Overlap(small.Extent(), large.Extent()) {
		return Apart
	}
	if small.layout == nil && large.layout == nil {
		if Address(small.Extent()) == Address(large.Extent())+uintptr(offset) {
			return Within
		}
		return Overlapping
	}
	mine := small.stretches(0, small.size)
	if slices.Equal(mine, large.stretches(offset, small.size)) {
		return Within
	}
	theirs := large.stretches(0, large.size)
	byStart := func(a, b stretch) int { return cmp.Compare(a.start, b.start) }
	slices.SortFunc(mine, byStart)
	slices.SortFunc(theirs, byStart)
	for len(mine) > 0 && len(theirs) > 0 {
		switch {
		case mine[0].end <= theirs[0].start:
			mine = mine[1:]
		case theirs[0].end <= mine[0].start:
			theirs = theirs[1:]
		default:
			return Overlapping
		}
	}
	return Apart
}

type stretch struct{ start, end uintptr }

// stretches lists the addresses of n packed bytes from offset on, with neighbours joined.
func (b Buffer) stretches(offset, n int) []stretch {
	if memory, ok := b.Contiguous(); ok {
		start := Address(memory) + uintptr(offset)
		return []stretch{{start, start + uintptr(n)}}
	}
	var list []stretch
	for piece := range b.layout.pieces(offset, n) {
		start := Address(piece)
		if len(list) == 0 || list[len(list)-1].end != start {
			list = append(list, stretch{start: start})
		}
		list[len(list)-1].end = start + uintptr(len(piece))
	}
	return list
}

// Intersect reports whether two buffers share memory, exactly.
func Intersect(a, b Buffer) bool {
	if a.size > b.size {
		a, b = b, a
	}
	return Relate(a, b, 0) != Apart
}
