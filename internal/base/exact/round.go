package exact

import (
	"math"
	"math/bits"
)

// Float64 rounds the sum to the nearest float64, and a tie to the even one. Zero is +0.
func (s *Sum) Float64() float64 {
	sum := s.Load()
	switch sum.Infinities {
	case 0:
	case plusInfinity:
		return math.Inf(1)
	case minusInfinity:
		return math.Inf(-1)
	default:
		return math.Float64frombits(infinityBits | 1<<(fractionBits-1))
	}
	sign := sum.Words[words-1] & signBit
	if sign != 0 {
		var borrow uint64
		for i, word := range &sum.Words {
			sum.Words[i], borrow = bits.Sub64(0, word, borrow)
		}
	}
	return math.Float64frombits(sign | round(&sum.Words))
}

// round returns the bits of the float64 that is nearest to so many units.
func round(magnitude *[words]uint64) uint64 {
	top := words - 1
	for top > 0 && magnitude[top] == 0 {
		top--
	}
	zeros := bits.LeadingZeros64(magnitude[top])
	position := 64*top + 64 - zeros - (fractionBits + 1)
	if position <= 0 {
		return magnitude[0]
	}
	// leading is the first 64 bits, and lower is zero if all the others are.
	leading, lower := magnitude[top]<<zeros, uint64(0)
	if top > 0 {
		leading |= magnitude[top-1] >> (64 - zeros)
		lower = magnitude[top-1] << zeros
		for _, word := range magnitude[:top-1] {
			lower |= word
		}
	}
	const dropped = 64 - (fractionBits + 1)
	const half = 1 << (dropped - 1)
	mantissa, rest := leading>>dropped, leading%(2*half)
	if rest > half || rest == half && lower|mantissa&1 != 0 {
		mantissa++
	}
	// The mantissa's leading bit goes into the exponent, and so does a carry from rounding.
	return min(uint64(position)<<fractionBits+mantissa, infinityBits)
}
