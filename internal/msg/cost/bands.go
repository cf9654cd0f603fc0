package cost

import (
	"math"
	"sort"
)

// Bands lists the protocols of all sizes, given the two eager limits and the choice of a rendezvous.
// The last band's Limit is math.MaxInt.
func Bands(inline, eager int, rendezvous func(size int) Protocol) []Band {
	choose := func(size int) Protocol {
		switch {
		case size <= min(inline, eager):
			return Inline
		case size <= eager:
			return Eager
		}
		return rendezvous(size)
	}
	// A protocol may come back at a larger size, so search in short strides rather than all at once.
	const largest = math.MaxInt / 2
	var bands []Band
	for size := 0; size < largest; {
		protocol, stride := choose(size), size/8+1
		change := sort.Search(stride, func(i int) bool { return choose(size+1+i) != protocol })
		if change < stride {
			bands = append(bands, Band{protocol, size + change})
			stride = change + 1
		}
		size += stride
	}
	return append(bands, Band{choose(largest), math.MaxInt})
}
