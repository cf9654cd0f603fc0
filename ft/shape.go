package ft

import "github.com/muster-ft/muster/internal/base/datatype"

// A Shape places elements of type T around an origin, in an order, as an MPI derived datatype does.
// Shapes nest to any depth, and take memory for their description, not for each block. Make one
// once: it never changes, and serves any number of buffers at a time. Bad arguments make the
// operation fail with [ErrInvalid]. The zero Shape is empty.
type Shape[T any] struct{ s datatype.Shape }

// BlockShape is n elements in a row, from the origin on.
func BlockShape[T any](n int) Shape[T] {
	return Shape[T]{datatype.Block(n, datatype.Slice[T](nil).Type().Size())}
}

// Shift is s moved by so many elements, which may be negative.
func (s Shape[T]) Shift(elements int) Shape[T] {
	return Shape[T]{s.s.Shift(elements, datatype.Slice[T](nil).ElementSize())}
}

// Repeat is count copies of s, each stride elements after the last. The stride may be negative, and
// the copies may interleave.
func (s Shape[T]) Repeat(count, stride int) Shape[T] {
	return Shape[T]{s.s.Repeat(count, stride, datatype.Slice[T](nil).ElementSize())}
}

// JoinShapes is the elements of each shape in turn, around one origin.
func JoinShapes[T any](shapes ...Shape[T]) Shape[T] {
	return Shape[T]{datatype.Join(len(shapes), func(i int) datatype.Shape { return shapes[i].s })}
}

// Shaped describes the elements that a shape places around s[origin], all of which must be in s. It
// may place an element twice only in a buffer that is sent.
func Shaped[T any](s []T, origin int, shape Shape[T]) Buffer {
	return Buffer{datatype.Shaped(s, origin, shape.s)}
}
