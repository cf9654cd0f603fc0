package ft

import (
	"fmt"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// A Float16 holds the bits of an IEEE 754 binary16 number, which has 11 bits of precision and is at most 65504.
// [Sum], [Prod], [Min] and [Max] treat it as a float, and round after each step. Go's own operators and conversions
// see only the bits.
//
// Arrays of Float16 are reduced as floats too. A type declared as "type T Float16" is not, since at run time nothing
// tells it from a uint16. Use an alias.
type Float16 uint16

// A BFloat16 holds the upper half of a float32's bits, so it has the same range and 8 bits of precision. It is
// reduced as a [Float16] is.
type BFloat16 uint16

func init() { datatype.DeclareHalves[Float16, BFloat16]() }

// ToFloat16 returns the nearest Float16, or the even one of two. What is too great becomes an infinity.
func ToFloat16[F float32 | float64](x F) Float16 { return Float16(datatype.NarrowFloat16(toSingle(x))) }

// ToBFloat16 is [ToFloat16] for a BFloat16.
func ToBFloat16[F float32 | float64](x F) BFloat16 {
	return BFloat16(datatype.NarrowBFloat16(toSingle(x)))
}

func toSingle[F float32 | float64](x F) float32 {
	if single, ok := any(x).(float32); ok {
		return single
	}
	return datatype.RoundToOdd(float64(x))
}

// Float32 returns the number, exactly.
func (h Float16) Float32() float32 { return datatype.WidenFloat16(uint16(h)) }

// Float32 returns the number, exactly.
func (h BFloat16) Float32() float32 { return datatype.WidenBFloat16(uint16(h)) }

func (h Float16) String() string  { return fmt.Sprint(h.Float32()) }
func (h BFloat16) String() string { return fmt.Sprint(h.Float32()) }

// FromFloat32s rounds the numbers of src into dst, with vector instructions if there are any. As copy does, it stops
// at the end of the shorter slice and returns its length.
func FromFloat32s[H Float16 | BFloat16](dst []H, src []float32) int { return datatype.Narrow(dst, src) }

// ToFloat32s is [FromFloat32s] the other way, which is exact.
func ToFloat32s[H Float16 | BFloat16](dst []float32, src []H) int { return datatype.Widen(dst, src) }
