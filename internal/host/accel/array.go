package accel

import (
	"math"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
)

// Array is a flat extent, or why there is none. Package device defines its Array by this, so that a driver's package
// can convert between the two, and a program cannot look inside.
type Array struct {
	extent Extent
	err    error
}

// ArrayOf ignores the extent if there is an error.
func ArrayOf(x Extent, err error) Array {
	if err != nil {
		return Array{err: err}
	}
	return Array{extent: x}
}

// Extent returns what ArrayOf was given.
func (a Array) Extent() (Extent, error) { return a.extent, a.err }

// NewArray checks an element type and a length, and gets the memory unless that is none.
func NewArray[T any](n int, get func(size int) (Extent, error)) (Array, error) {
	var x Extent
	none := datatype.Slice([]T(nil))
	err := none.Err()
	switch {
	case err != nil:
	case n < 0 || n > math.MaxInt/2/none.ElementSize() || none.Type().Empty():
		err = fault.Invalid("an array cannot have %d elements of %v", n, none.Type())
	case n > 0:
		x, err = get(n * none.ElementSize())
	}
	return ArrayOf(x, err), err
}
