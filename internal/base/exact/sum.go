// Package exact adds float64s without rounding.
package exact

import (
	"math"
	"math/bits"
)

// A Sum is a fixed-point number that is wide enough for any float64, with 77 bits to spare. Its bytes are a stored
// format, which datatype's Type.Portable describes. Any bits are a valid Sum. Carries are never put off, so equal
// sums have equal bytes.
type Sum struct {
	// Words is an integer in two's complement, least significant word first, in units of 2^-1074.
	Words [words]uint64
	// Infinities is 0 for a finite sum. Having met both infinities is being NaN.
	Infinities uint64
}

const (
	words = 34

	plusInfinity  = 1
	minusInfinity = 2
	notANumber    = plusInfinity | minusInfinity
)

// The parts of a float64.
const (
	fractionBits = 52
	signBit      = 1 << 63
	infinityBits = 0x7ff << fractionBits
)

// split gives a finite number's magnitude as mantissa<<position units.
func split(x uint64) (mantissa, position uint64) {
	x &^= signBit
	position = max(x>>fractionBits, 1) - 1
	return x - position<<fractionBits, position
}

func isFinite(x uint64) bool { return x&infinityBits != infinityBits }

// signOf returns a word of copies of the top bit.
func signOf(x uint64) uint64 { return uint64(int64(x) >> 63) }

// meet adds infinities, which leave nothing of the finite terms.
func (s *Sum) meet(infinities uint64) { *s = Sum{Infinities: min(s.Infinities|infinities, notANumber)} }

// infinityOf returns the infinity whose sign is the top bit of x.
func infinityOf(x uint64) uint64 { return plusInfinity << (x >> 63) }

// addTerm does not branch on the sign, which is often random.
func (s *Sum) addTerm(term float64) {
	x := math.Float64bits(term)
	switch {
	case term != term:
		s.meet(notANumber)
		return
	case !isFinite(x):
		s.meet(infinityOf(x))
		return
	case s.Infinities != 0:
		return
	}
	mantissa, position := split(x)
	at, shift, sign := position/64%32, position%64, signOf(x)
	var carry uint64
	s.Words[at], carry = bits.Add64(s.Words[at], mantissa<<shift^sign, x>>63)
	s.Words[at+1], carry = bits.Add64(s.Words[at+1], mantissa>>1>>(63-shift)^sign, carry)
	if rest := sign + carry; rest != 0 {
		s.ripple(at+2, rest)
	}
}

// ripple adds 1 or -1 at a word.
func (s *Sum) ripple(at, step uint64) {
	for ; at < words-1; at++ {
		old := s.Words[at]
		s.Words[at] += step
		if old != ^signOf(step) {
			return
		}
	}
	old := s.Words[words-1]
	s.Words[words-1] += step
	if overflowed(old, step, s.Words[words-1]) {
		s.meet(infinityOf(step))
	}
}

func overflowed(a, b, sum uint64) bool { return (a^sum)&(b^sum)&signBit != 0 }

// SetSum sets s to a+b, and may be either. It takes no lock. What the words cannot hold becomes an infinity.
func (s *Sum) SetSum(a, b *Sum) {
	if infinities := a.Infinities | b.Infinities; infinities != 0 {
		s.Infinities = 0
		s.meet(infinities)
		return
	}
	topA, topB, carry := a.Words[words-1], b.Words[words-1], uint64(0)
	for i := 0; i < words; i += 2 {
		low, between := bits.Add64(a.Words[i], b.Words[i], carry)
		s.Words[i+1], carry = bits.Add64(a.Words[i+1], b.Words[i+1], between)
		s.Words[i] = low
	}
	s.Infinities = 0
	if overflowed(topA, topB, s.Words[words-1]) {
		s.meet(infinityOf(topA))
	}
}
