package datatype

import "math"

// The halves are IEEE 754's binary16, and bfloat16. Conversions round to nearest, and ties to even. A NaN keeps its
// sign and the top of its payload, and becomes quiet, as with x86's instructions; only widening a bfloat16, which is
// a shift, leaves it as it is.

const (
	signBit32  = 1 << 31
	infinity32 = 0xff << 23
	quietBit32 = 1 << 22

	infinity16 = 0x1f << 10
	// A binary16 has so many fewer bits of fraction than a float32, and its exponent so much less of a bias.
	fewerBits16 = 13
	lessBias16  = (127 - 15) << 23
)

// WidenFloat16 is exact.
func WidenFloat16(h uint16) float32 {
	magnitude := uint32(h &^ (1 << 15))
	bits := magnitude << fewerBits16
	switch {
	case magnitude > infinity16:
		bits |= infinity32 | quietBit32
	case magnitude == infinity16:
		bits = infinity32
	case magnitude < 1<<10:
		bits = math.Float32bits(float32(magnitude) * 0x1p-24)
	default:
		bits += lessBias16
	}
	return math.Float32frombits(uint32(h>>15)<<31 | bits)
}

// NarrowFloat16 returns the nearest binary16.
func NarrowFloat16(x float32) uint16 {
	const leastNormal, oneHalf = lessBias16 + 1<<23, 126 << 23
	bits := math.Float32bits(x) &^ signBit32
	switch {
	case bits > infinity32:
		bits = (bits | quietBit32) >> fewerBits16 & 0x7fff
	case bits < leastNormal:
		// The last bit of 0.5 is worth the least subnormal, so the addition rounds.
		bits = math.Float32bits(math.Float32frombits(bits)+0.5) - oneHalf
	default:
		bits = min(shiftToNearest(bits-lessBias16, fewerBits16), infinity16)
	}
	return uint16(math.Float32bits(x)>>31<<15 | bits)
}

// WidenBFloat16 is exact.
func WidenBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// NarrowBFloat16 returns the nearest bfloat16.
func NarrowBFloat16(x float32) uint16 {
	if x != x {
		return uint16((math.Float32bits(x) | quietBit32) >> 16)
	}
	return uint16(shiftToNearest(math.Float32bits(x), 16))
}

func shiftToNearest(bits, n uint32) uint32 { return (bits + 1<<(n-1) - 1 + bits>>n&1) >> n }

// RoundToOdd returns a float32 that narrows to the half that is nearest to x. The nearest float32 may not: it can be
// a tie when x is not.
func RoundToOdd(x float64) float32 {
	nearest := float32(x)
	if float64(nearest) == x || x != x {
		return nearest
	}
	bits := math.Float32bits(nearest)
	if math.Abs(float64(nearest)) > math.Abs(x) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}
