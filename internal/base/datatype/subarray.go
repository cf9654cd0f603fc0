package datatype

import (
	"math/bits"
	"slices"
)

// axis is a dimension above a layout's blocks: each step of stride bytes in memory holds size packed bytes.
type axis struct{ size, stride int }

// Subarray describes the box of the given start and size in the row-major array s of the given shape.
func Subarray[T any](s []T, shape, start, size []int) Buffer {
	whole := Slice(s)
	switch {
	case whole.Err() != nil:
		return whole
	case len(start) != len(shape) || len(size) != len(shape):
		return invalid("Subarray: the shape has %d dimensions, the start %d and the size %d", len(shape), len(start), len(size))
	}
	for d, n := range shape {
		switch {
		case min(n, start[d], size[d]) < 0:
			return invalid("Subarray: dimension %d (shape %d, start %d, size %d): none may be negative", d, n, start[d], size[d])
		case size[d] > n-start[d]:
			return invalid("Subarray: dimension %d (start %d, size %d) is outside the shape's %d", d, start[d], size[d], n)
		}
	}
	switch {
	case !fits(shape, len(s)):
		return invalid("Subarray: the shape %v needs more than the slice's %d elements", slices.Clone(shape), len(s))
	case whole.size == 0 || slices.Contains(size, 0):
		return Slice(s[:0])
	}
	return whole.box(shape, start, size)
}

// fits reports whether an array of this shape has at most n elements.
func fits(shape []int, n int) bool {
	if slices.Contains(shape, 0) {
		return true
	}
	elements := uint(1)
	for _, length := range shape {
		high, low := bits.Mul(elements, uint(length))
		elements = low
		if high != 0 {
			return false
		}
	}
	return elements <= uint(n)
}

// box cuts a box that is not empty out of a contiguous buffer, with as few axes as describe it.
func (b Buffer) box(shape, start, size []int) Buffer {
	var room [4]axis
	axes := room[:0] // innermost first
	// The dimensions so far hold packed bytes, and end reach bytes after first. One whose stride is even goes on
	// at the pace of the last, so it needs no axis.
	packed, first, reach, even := b.typ.size, 0, b.typ.size, b.typ.size
	for d, stride := len(shape)-1, b.typ.size; d >= 0; d, stride = d-1, stride*shape[d] {
		first += start[d] * stride
		if size[d] == 1 {
			continue
		}
		if stride != even {
			axes = append(axes, axis{packed, stride})
		}
		packed, reach, even = packed*size[d], reach+(size[d]-1)*stride, stride*size[d]
	}
	memory := b.Extent()[first : first+reach]
	if len(axes) == 0 {
		return b.Mirror(memory)
	}
	l := &layout{memory: memory, pitch: pitch{axes[0].size, axes[0].stride}}
	for _, outer := range slices.Backward(axes[1:]) {
		l.axes = append(l.axes, outer)
	}
	return Buffer{size: packed, typ: b.typ, layout: l}
}

// blockAt returns where in memory the block that holds a packed byte begins.
func (l *layout) blockAt(offset int) (at int) {
	for _, v := range l.axes {
		at, offset = at+offset/v.size*v.stride, offset%v.size
	}
	return at + offset/l.block*l.stride
}
