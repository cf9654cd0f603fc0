package ft

import (
	"math"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
)

// A Buffer describes memory without copying it. Its elements hold no pointers: they are numbers, or
// arrays and structs of them. Any other type makes the operation fail with [ErrInvalid]. Counts and
// offsets are in elements. The zero Buffer is empty.
type Buffer struct{ b datatype.Buffer }

// Slice describes all of s.
func Slice[T any](s []T) Buffer { return Buffer{datatype.Slice(s)} }

// Value describes *p.
func Value[T any](p *T) Buffer { return Buffer{datatype.Value(p)} }

// Strided describes count blocks of block elements that start stride elements apart. It needs
// (count-1)*stride+block elements, and the gaps are never touched.
func Strided[T any](s []T, count, block, stride int) Buffer {
	return Buffer{datatype.Strided(s, count, block, stride)}
}

// Subarray describes the box of the given start and size in the row-major array s of the given shape,
// as MPI_Type_create_subarray does. It keeps none of the three lists, and the box may be empty.
func Subarray[T any](s []T, shape, start, size []int) Buffer {
	return Buffer{datatype.Subarray(s, shape, start, size)}
}

// Indexed describes lengths[i] elements from offsets[i], for each i in order. The blocks may overlap
// only in a buffer that is sent.
func Indexed[T any](s []T, offsets, lengths []int) Buffer {
	return Buffer{datatype.Indexed(s, offsets, lengths)}
}

// Alloc returns n zeroed elements that ranks on this host reach directly, with no system call. The
// garbage collector does not free them, and Close leaves them mapped.
func Alloc[T any](j *Job, n int) ([]T, error) {
	one := datatype.Slice(make([]T, 0))
	err := one.Err()
	switch {
	case !j.valid():
		err = errNilJob
	case err != nil:
	case n < 0 || n > math.MaxInt/one.ElementSize():
		err = fault.Invalid("cannot allocate %d elements of %v", n, one.Type())
	case n == 0 || one.Type().Empty():
		return make([]T, n), nil
	default:
		var memory []byte
		if memory, err = j.node.Alloc(n * one.ElementSize()); err == nil {
			return datatype.Cast[T](memory), nil
		}
	}
	return nil, j.wrap("Alloc", err)
}

// Free releases what Alloc returned, which must not be touched again. It fails with [ErrInvalid]
// while an operation uses any of it.
func Free[T any](j *Job, s []T) error {
	b := datatype.Slice(s[:cap(s)])
	err := b.Err()
	switch {
	case !j.valid():
		err = errNilJob
	case b.Size() > 0:
		err = j.node.Free(b.Extent())
	}
	return j.wrap("Free", err)
}
