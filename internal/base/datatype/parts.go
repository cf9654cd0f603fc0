package datatype

import (
	"math"
	"sort"
)

// chain is a layout made of parts of other buffers, none of which is a chain. Each part keeps its own pointer, so
// they may lie in different allocations.
type chain struct {
	links  []link
	bounds stretch
	// blocks is about how many pieces of memory there are.
	blocks int
}

// link gives a chain's bytes from start on: size packed bytes of whole, after skip.
type link struct {
	start, skip, size int
	whole             Buffer
}

// Part describes the packed bytes from start to end of a buffer in host memory. It is contiguous if they lie in one
// piece, unless they come from several parts of a Concat.
func (b Buffer) Part(start, end int) Buffer {
	switch {
	case start == 0 && end == b.size || b.Err() != nil:
		return b
	case start < 0 || end < start || end > b.size:
		return invalid("bytes %d to %d are outside the buffer's %d", start, end, b.size)
	case start == end:
		return Buffer{typ: b.typ}
	case b.layout == nil:
		return b.Mirror(b.Extent()[start:end])
	case b.OnDevice():
		return invalid("a buffer in device memory cannot be divided")
	case b.layout.chain != nil && b.layout.prefix == nil:
		return b.layout.chain.part(start, end, b.typ)
	}
	if memory, ok := b.layout.onePiece(start, end-start); ok {
		return b.Mirror(memory)
	}
	return chained([]link{{skip: start, size: end - start, whole: b}}, b.typ)
}

// onePiece returns the memory of n packed bytes from offset on, if it has no gap.
func (l *layout) onePiece(offset, n int) (memory []byte, ok bool) {
	for piece := range l.pieces(offset, n) {
		switch {
		case memory == nil:
			memory = piece
		case Address(piece) != Address(memory)+uintptr(len(memory)) || len(memory)+len(piece) > cap(memory):
			return nil, false
		default:
			memory = memory[:len(memory)+len(piece)]
		}
	}
	return memory, true
}

func (c *chain) part(start, end int, t *Type) Buffer {
	links := c.links[c.find(start) : c.find(end-1)+1]
	if only := links[0]; len(links) == 1 {
		return only.whole.Part(only.skip+start-only.start, only.skip+end-only.start)
	}
	cut := make([]link, len(links))
	for i, k := range links {
		from, to := max(start, k.start), min(end, k.start+k.size)
		cut[i] = link{skip: k.skip + from - k.start, size: to - from, whole: k.whole}
	}
	return chained(cut, t)
}

// Concat describes the bytes of parts in order, wherever in host memory they lie. Its elements are bytes unless all
// parts have the same type. WriteErr does not look for memory that two parts share.
func Concat(parts ...Buffer) Buffer {
	var last Buffer
	links, common := make([]link, 0, len(parts)), (*Type)(nil)
	for _, b := range parts {
		switch {
		case b.Err() != nil:
			return b
		case b.OnDevice():
			return invalid("a buffer in device memory cannot be joined to others")
		case b.size == 0:
			if last.typ == nil {
				last = b
			}
			continue
		case b.layout != nil && b.layout.chain != nil && b.layout.prefix == nil:
			links = append(links, b.layout.chain.links...)
		default:
			links = append(links, link{size: b.size, whole: b})
		}
		last = b
		if common == nil {
			common = b.typ
		} else if common != b.typ {
			common = byteType
		}
	}
	if len(links) <= 1 {
		return last
	}
	return chained(links, common)
}

// chained numbers the links, none of which is empty, and keeps them.
func chained(links []link, t *Type) Buffer {
	c := &chain{links: links, bounds: links[0].whole.bounds()}
	l, size := &layout{chain: c}, 0
	for i := range links {
		k := &links[i]
		if k.size > math.MaxInt-size {
			return invalid("the parts hold more bytes than can be counted")
		}
		k.start, size = size, size+k.size
		bounds := k.whole.bounds()
		c.bounds = stretch{min(c.bounds.start, bounds.start), max(c.bounds.end, bounds.end)}
		c.blocks += 1 + (k.size-1)/(k.whole.size/k.whole.blocks())
		if inner := k.whole.layout; inner != nil {
			l.overlaps, l.foreign = l.overlaps || inner.overlaps, l.foreign || inner.foreign
		}
	}
	return Buffer{size: size, typ: t, layout: l}
}

// find returns the index of the link that holds a packed byte.
func (c *chain) find(offset int) int {
	return sort.Search(len(c.links), func(i int) bool { return c.links[i].start > offset }) - 1
}

func (c *chain) move(packed []byte, offset int, d direction) {
	i := c.find(offset)
	for skip := offset - c.links[i].start; len(packed) > 0; i, skip = i+1, 0 {
		k := &c.links[i]
		n := min(len(packed), k.size-skip)
		if memory, ok := k.whole.Contiguous(); ok {
			d.piece(packed[:n], memory[k.skip+skip:])
		} else {
			k.whole.layout.move(packed[:n], k.skip+skip, d)
		}
		packed = packed[n:]
	}
}

// pieces yields the memory of the packed bytes from offset on.
func (c *chain) pieces(offset int, yield func([]byte) bool) {
	i := c.find(offset)
	for skip := offset - c.links[i].start; i < len(c.links); i, skip = i+1, 0 {
		k := &c.links[i]
		for piece := range k.whole.pieces(k.skip+skip, k.size-skip) {
			if !yield(piece) {
				return
			}
		}
	}
}
