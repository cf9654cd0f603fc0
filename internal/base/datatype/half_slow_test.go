//go:build slow

package datatype

import (
	"math"
	"testing"
)

// A soak: its name keeps it out of .ci/run, where the test of every tie stands in for it.
func TestEveryFloat32NarrowsToTheNearestHalf(t *testing.T) {
	eachHalf(t, func(t *testing.T, c halfCase) {
		singles, best := make([]float32, 1<<16), make([]uint16, 1<<16)
		nearest, tie := uint16(0), c.magnitude(1)/2
		for first := uint32(0); first < 1<<31; first += 1 << 16 {
			for _, sign := range []uint32{0, 1} {
				for i := range singles {
					singles[i] = math.Float32frombits(sign<<31 | first + uint32(i))
				}
				halfFormat{c.kind, convertsVectors}.narrow(best, singles)
				for i, x := range singles {
					if c.narrow(x) != best[i] || sign == 1 && best[i] != c.narrow(math.Float32frombits(first+uint32(i)))|0x8000 {
						t.Fatalf("%#x narrows to %#x, and in a slice to %#x", math.Float32bits(x), c.narrow(x), best[i])
					}
					if sign == 1 || x != x {
						continue
					}
					if nearest < c.infinity() && (float64(x) > tie || float64(x) == tie && nearest%2 == 1) {
						nearest++
						tie = (c.magnitude(nearest) + c.magnitude(nearest+1)) / 2
					}
					if best[i] != nearest {
						t.Fatalf("%x narrows to %#x, want %#x", x, best[i], nearest)
					}
				}
			}
		}
	})
}
