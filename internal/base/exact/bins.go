package exact

import "math"

// bins take terms with no carries and no branches, so that their speed does not depend on the data. A term goes to
// the bin of its position, in steps of 32 bits: its low 32 bits there, and the rest, which are fewer than 53.
type bins [64]struct{ low, high int64 }

const (
	// binCapacity is how many terms leave room in 63 bits for the carry. It also bounds a call of the assembly,
	// which cannot be preempted.
	binCapacity = 1<<11 - 32
	// vectorTerms is the step of the assembly.
	vectorTerms = 8
)

// A level is an instruction set.
type level uint8

const (
	portable level = iota
	avx2
	avx512
)

// fill puts terms, as Add takes them, into empty bins. It fails if one is not finite.
func (b *bins) fill(x, y []float64, l level) (finite bool) {
	if whole := len(x) &^ (vectorTerms - 1); l != portable && whole > 0 {
		rest := after(y, whole) // the assembly checks no bounds
		if !fillVectors(b, x[:whole], y, l == avx512) {
			return false
		}
		x, y = x[whole:], rest
	}
	for i := range x {
		term := math.Float64bits(termAt(x, y, i))
		if !isFinite(term) {
			return false
		}
		mantissa, position := split(term)
		signed, shift := int64(mantissa^signOf(term)-signOf(term)), position%32
		bin := &b[position/32%uint64(len(b))]
		bin.low += int64(uint32(signed << shift))
		bin.high += signed >> (32 - shift)
	}
	return true
}

func (b *bins) addTo(s *Sum) {
	var sum Sum
	var carry int64
	for i := range len(b) / 2 {
		even, odd := &b[2*i], &b[2*i+1]
		low := carry + even.low
		high := low>>32 + even.high + odd.low
		sum.Words[i], carry = uint64(uint32(low))|uint64(high)<<32, high>>32+odd.high
	}
	sum.Words[words-2], sum.Words[words-1] = uint64(carry), signOf(uint64(carry))
	s.SetSum(s, &sum)
}
