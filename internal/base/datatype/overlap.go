package datatype

import (
	"cmp"
	"slices"
	"sort"
)

// Overlap reports whether a and b share memory.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}

// BlocksOverlap reports whether any two blocks, none of which is empty, share a place. It leaves them in their order.
func BlocksOverlap[Block any](blocks []Block, bounds func(Block) (start, end int)) bool {
	byStart := func(a, b Block) int {
		first, _ := bounds(a)
		second, _ := bounds(b)
		return cmp.Compare(first, second)
	}
	if !slices.IsSortedFunc(blocks, byStart) {
		// Growing or cloning a long list would be one long copy.
		blocks = slices.AppendSeq(make([]Block, 0, len(blocks)), slices.Values(blocks))
		slices.SortFunc(blocks, byStart)
	}
	reached := 0
	for i, b := range blocks {
		start, end := bounds(b)
		if i > 0 && start < reached {
			return true
		}
		reached = end
	}
	return false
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
	if relation, known := relateQuickly(small, large, offset); known {
		return relation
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

// Entangled reports buffers that Relate may have to compare block by block.
func Entangled(a, b Buffer) bool {
	return (a.layout != nil || b.layout != nil) && Overlap(a.Extent(), b.Extent())
}

// relateQuickly decides the usual cases of layouts without listing their blocks: one that is used in place,
// and columns of one matrix.
func relateQuickly(small, large Buffer, offset int) (relation Relation, known bool) {
	a, b := small.layout, large.layout
	switch {
	case a == nil || b == nil || a.prefix != nil || b.prefix != nil || a.stride != b.stride:
		return 0, false
	case a.runs != nil:
		return Within, offset == 0 && Address(a.memory) == Address(b.memory) && slices.Equal(a.runs, b.runs)
	}
	ahead := int(Address(a.memory) - Address(b.memory))
	if a.block == b.block && offset%b.block == 0 && ahead == b.blockAt(offset) && slices.Equal(a.axes, b.axes) &&
		(b.axes == nil || offset%b.axes[0].size == 0) {
		return Within, true
	}
	phase := (ahead%b.stride + b.stride) % b.stride
	return Apart, phase >= b.block && phase+a.block <= b.stride
}

type stretch struct{ start, end uintptr }

// stretches lists the addresses of n packed bytes from offset on, with neighbours joined.
func (b Buffer) stretches(offset, n int) []stretch {
	if memory, ok := b.Contiguous(); ok {
		start := Address(memory) + uintptr(offset)
		return []stretch{{start, start + uintptr(n)}}
	}
	// Growing a long list would be one long copy.
	most := len(b.layout.runs)
	if most == 0 {
		most = n/b.layout.block + 2
	}
	list := make([]stretch, 0, most)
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

// pieces yields the memory of n packed bytes from offset on.
func (l *layout) pieces(offset, n int) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		emit := func(piece []byte) bool {
			piece = piece[:min(n, len(piece))]
			n -= len(piece)
			return yield(piece) && n > 0
		}
		if n == 0 || offset < len(l.prefix) && !emit(l.prefix[offset:]) {
			return
		}
		offset = max(0, offset-len(l.prefix))
		if l.runs == nil {
			for skip := offset % l.block; emit(l.memory[l.blockAt(offset):][skip:l.block]); {
				offset, skip = offset+l.block, 0
			}
			return
		}
		i := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].start > offset }) - 1
		for skip := offset - l.runs[i].start; emit(l.memory[l.runs[i].offset:][skip:l.runs[i].length]); {
			i, skip = i+1, 0
		}
	}
}
