package exact

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// BenchmarkPaths shows where fewTerms belongs.
func BenchmarkPaths(b *testing.B) {
	for _, n := range []int{1, 16, 32, fewTerms, 1000} {
		var s Sum
		x := make([]float64, n)
		for i := range x {
			x[i] = rand.NormFloat64()
		}
		s.addTerm(1e9)
		for _, path := range []struct {
			name string
			add  func()
		}{
			{"Add", func() { s.Add(x, nil) }},
			{"each", func() { s.addEach(x, nil) }},
			{"portable", func() { s.addMany(x, nil, portable) }},
			{"AVX2", func() { s.addMany(x, nil, min(best, avx2)) }},
			{"best", func() { s.addMany(x, nil, best) }},
		} {
			b.Run(fmt.Sprint(n, "/", path.name), func(b *testing.B) {
				for b.Loop() {
					path.add()
				}
			})
		}
	}
}
