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
	case l.even():
		return l.memory[:l.block]
	case l.runs != nil:
		return l.memory[l.runs[0].offset:][:l.runs[0].length]
	}
	return b.layout.firstPiece(b.size)
}

func (l *layout) firstPiece(size int) (first []byte) {
	for first = range l.pieces(len(l.prefix), size-len(l.prefix)) {
		break
	}
	return first
}

// Touches reports whether the buffer lies in memory or around it. Foreign memory may have other allocations in its
// gaps, so there only the first piece counts.
func (b Buffer) Touches(memory []byte) bool {
	switch l := b.layout; {
	case l != nil && l.chain != nil:
		return slices.ContainsFunc(l.chain.links, func(k link) bool { return k.whole.Touches(memory) })
	case b.isForeign():
		return Overlap(b.firstPiece(), memory)
	}
	return Overlap(b.Extent(), memory)
}

func (b Buffer) isForeign() bool { return b.layout != nil && b.layout.foreign }

// bounds returns addresses between which all of the buffer lies.
func (b Buffer) bounds() stretch {
	if b.layout != nil && b.layout.chain != nil {
		return b.layout.chain.bounds
	}
	memory := b.Extent()
	return stretch{Address(memory), Address(memory) + uintptr(len(memory))}
}

func (s stretch) meets(other stretch) bool { return max(s.start, other.start) < min(s.end, other.end) }

// Relation says how two buffers lie in memory.
type Relation uint8

// The relations.
const (
	Apart Relation = iota
	// Within means that one buffer is exactly a given part of the other.
	Within
	Overlapping
)

// Relate compares small with large, and with the part of large that starts at offset. Of foreign layouts it
// finds only the overlaps that Collide does.
func Relate(small, large Buffer, offset int) Relation {
	if !small.bounds().meets(large.bounds()) {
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
	switch {
	case within(small, large, offset):
		return Within
	case Collide(small, large):
		return Overlapping
	case small.isForeign() || large.isForeign():
		return Apart
	}
	mine, theirs := small.sortedStretches(), large.sortedStretches()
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
	return (a.layout != nil || b.layout != nil) && a.bounds().meets(b.bounds())
}

// relateQuickly decides the usual cases of layouts without listing their blocks: one that is used in place,
// and columns of one matrix.
func relateQuickly(small, large Buffer, offset int) (relation Relation, known bool) {
	a, b := small.layout, large.layout
	switch {
	case a == nil || b == nil || a.prefix != nil || b.prefix != nil || a.stride != b.stride:
		return 0, false
	case a.chain != nil:
		first := a.chain.links[0]
		return Within, a == b && offset == 0 || first.size == small.size && first.whole.layout == b && first.skip == offset
	case !a.even() || !b.even():
		return Within, offset == 0 && Address(a.memory) == Address(b.memory) && a.tree == b.tree && slices.Equal(a.runs, b.runs)
	}
	ahead := int(Address(a.memory) - Address(b.memory))
	if a.block == b.block && offset%b.block == 0 && ahead == b.blockAt(offset) && slices.Equal(a.axes, b.axes) &&
		(b.axes == nil || offset%b.axes[0].size == 0) {
		return Within, true
	}
	phase := (ahead%b.stride + b.stride) % b.stride
	return Apart, phase >= b.block && phase+a.block <= b.stride
}

// within reports whether small is the part of large at an offset. It lists a few blocks at a time.
func within(small, large Buffer, offset int) bool {
	if small.size > large.size-offset {
		return false
	}
	var mine, theirs []stretch
	// Most buffers differ at their first byte.
	for done, n := 0, 1; done < small.size; done, n = done+n, min(small.Piece(), large.Piece()) {
		n = min(n, small.size-done)
		mine, theirs = small.appendStretches(mine[:0], done, n), large.appendStretches(theirs[:0], offset+done, n)
		if !slices.Equal(mine, theirs) {
			return false
		}
	}
	return true
}

type stretch struct{ start, end uintptr }

// sortedStretches lists the addresses of all the buffer's bytes.
func (b Buffer) sortedStretches() []stretch {
	// Growing a long list would be one long copy.
	list := b.appendStretches(make([]stretch, 0, b.blocks()+2), 0, b.size)
	slices.SortFunc(list, func(a, b stretch) int { return cmp.Compare(a.start, b.start) })
	return list
}

// appendStretches lists the addresses of n packed bytes from offset on, with neighbours joined.
func (b Buffer) appendStretches(list []stretch, offset, n int) []stretch {
	for piece := range b.pieces(offset, n) {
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
func (b Buffer) pieces(offset, n int) func(yield func([]byte) bool) {
	if memory, ok := b.Contiguous(); ok {
		return func(yield func([]byte) bool) { yield(memory[offset:][:n]) }
	}
	return b.layout.pieces(offset, n)
}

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
		switch {
		case l.chain != nil:
			l.chain.pieces(offset, emit)
		case l.tree != nil:
			l.tree.pieces(l.memory, offset, emit)
		case l.runs == nil:
			for skip := offset % l.block; emit(l.memory[l.blockAt(offset):][skip:l.block]); {
				offset, skip = offset+l.block, 0
			}
		default:
			i := findRun(l.runs, offset)
			for skip := offset - l.runs[i].start; emit(l.memory[l.runs[i].offset:][skip:l.runs[i].length]); {
				i, skip = i+1, 0
			}
		}
	}
}
