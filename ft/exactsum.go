package ft

import (
	"encoding/binary"
	"math"

	"github.com/muster-ft/muster/internal/base/exact"
	"github.com/muster-ft/muster/internal/base/fault"
)

// An ExactSum adds without rounding, so its value depends on no order or division of the terms. The zero value is 0.
// It holds no pointers, and [Sum] reduces it, as no other arithmetic operator does:
//
//	c.Allreduce(ctx, ft.Value(&s), ft.Value(&s), ft.Sum)
//
// It takes 280 bytes, which are the same for equal sums, so == compares them. It has room for 2^77 terms of the
// greatest size; a sum that is made greater still, as by doubling it again and again, becomes infinite.
//
// Its methods are safe for concurrent use, but goroutines are faster with a sum each. Like any other buffer, it must
// be left alone while an operation has it. A nil *ExactSum takes no terms, and is NaN.
type ExactSum struct{ sum exact.Sum }

// Add adds the terms. Hundreds in one call cost much less each than one at a time.
func (s *ExactSum) Add(terms ...float64) {
	if s != nil {
		s.sum.Add(terms, nil)
	}
}

// Dot adds the products x[i]*y[i], each rounded once to a float64. If the lengths differ, the sum becomes NaN.
func (s *ExactSum) Dot(x, y []float64) {
	if len(x) != len(y) {
		s.Add(math.NaN())
	} else if s != nil {
		s.sum.Add(x, y)
	}
}

// Float64 returns the float64 that is nearest to the sum, or the even one of two, and leaves the sum as it is.
//
// As in IEEE 754, that is an infinity if the sum is too great or a term was infinite, and NaN after a NaN or both
// infinities. The NaN always has the same bits. Zero is +0, as it is for a loop that adds to 0.
func (s *ExactSum) Float64() float64 {
	if s == nil {
		s = new(ExactSum)
		s.Add(math.NaN())
	}
	return s.sum.Float64()
}

var errNilSum = fault.Invalid("the ExactSum is nil")

// MarshalBinary returns the sum's bytes, as checkpoints store them. It lets a sum be part of a value that gob encodes.
func (s *ExactSum) MarshalBinary() ([]byte, error) {
	if s == nil {
		return nil, errNilSum
	}
	return binary.Append(nil, binary.LittleEndian, s.sum.Load())
}

// UnmarshalBinary undoes MarshalBinary.
func (s *ExactSum) UnmarshalBinary(data []byte) error {
	if s == nil {
		return errNilSum
	}
	var sum exact.Sum
	if n, err := binary.Decode(data, binary.LittleEndian, &sum); err != nil || n != len(data) {
		return fault.Invalid("an ExactSum has %d bytes, not %d", binary.Size(&sum), len(data))
	}
	s.sum.Store(&sum)
	return nil
}
