package datatype

import "unsafe"

// Slice describes all of s.
func Slice[T any](s []T) Buffer {
	t := typeOf[T]()
	if t.err != nil {
		return Buffer{typ: t}
	}
	return Buffer{base: unsafe.Pointer(unsafe.SliceData(s)), size: len(s) * t.size, typ: t}
}

// Value describes *p.
func Value[T any](p *T) Buffer {
	if p == nil {
		return invalid("Value was given a nil pointer")
	}
	return Slice(unsafe.Slice(p, 1))
}

// Bytes describes plain bytes.
func Bytes(s []byte) Buffer {
	return Buffer{base: unsafe.Pointer(unsafe.SliceData(s)), size: len(s), typ: byteType}
}

// Buffer describes memory. It has four words, the most that the compiler keeps in registers.
type Buffer struct {
	base   unsafe.Pointer // nil with a layout
	size   int            // bytes of data, without the gaps
	typ    *Type
	layout *layout
}

// Contiguous returns the buffer's bytes if they lie in one piece.
func (b Buffer) Contiguous() ([]byte, bool) {
	if b.layout != nil {
		return nil, false
	}
	return unsafe.Slice((*byte)(b.base), b.size), true
}

// Plain returns the buffer's bytes if they lie in one piece and can be used.
func (b Buffer) Plain() ([]byte, bool) {
	if b.layout != nil || b.base == nil && b.Err() != nil {
		return nil, false
	}
	return unsafe.Slice((*byte)(b.base), b.size), true
}

// Holding returns the buffer's bytes if they lie in one piece and are of type t, which is valid.
func (b Buffer) Holding(t *Type) ([]byte, bool) {
	if b.layout != nil || b.typ != t {
		return nil, false
	}
	return unsafe.Slice((*byte)(b.base), b.size), true
}

// CopySmall is copy for a src that fits dst. It spares a call for one word.
func CopySmall(dst, src []byte) {
	if len(src) == 8 {
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		copy(dst, src)
	}
}

// Cast views bytes, which must be aligned for T, as elements.
func Cast[T any](s []byte) []T {
	var element T
	if len(s) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(s))), len(s)/int(unsafe.Sizeof(element)))
}

// Address returns where s starts. Only heap and mapped memory stays there.
func Address(s []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }

// copyBlocks copies count blocks, at least one, which begin so many bytes apart at each end. Each slice begins with its
// lowest block, which is the last if its stride is negative.
func copyBlocks[Block any](to, from []byte, count, toStride, fromStride int) {
	var block Block
	last := int(unsafe.Sizeof(block)) - 1
	toReach, fromReach := (count-1)*toStride, (count-1)*fromStride
	_, _ = to[max(toReach, -toReach)+last], from[max(fromReach, -fromReach)+last]
	t, f := unsafe.Pointer(unsafe.SliceData(to)), unsafe.Pointer(unsafe.SliceData(from))
	for i, j := max(0, -toReach), max(0, -fromReach); count > 0; i, j, count = i+toStride, j+fromStride, count-1 {
		*(*Block)(unsafe.Add(t, i)) = *(*Block)(unsafe.Add(f, j))
	}
}

// Foreign describes the bytes that s places around an address, in memory that is not Go's. The gaps need not be
// mapped. Its owner answers for overlaps: no check lists its blocks.
func Foreign(origin uintptr, s Shape) Buffer {
	switch {
	case s.err != nil:
		return Refused(s.err)
	case s.size == 0:
		return Buffer{}
	}
	lowest := origin + uintptr(s.low)
	if lowest == 0 || int(lowest) < 0 || int(lowest) > farthest {
		return invalid("the buffer begins at the address %#x", lowest)
	}
	b := s.over(unsafe.Slice((*byte)(unsafe.Add(nil, lowest)), s.span()), byteType)
	if b.layout != nil {
		b.layout.foreign = true
	}
	return b
}
