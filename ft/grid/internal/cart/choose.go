package cart

import (
	"math/big"
	"slices"
)

// Choose returns the grid of the most ranks, up to ranks, that has no more along a dimension than the shape has
// cells. Of those it takes the one whose cuts have the least surface, and then the one with the most ranks along
// the first dimensions, whose faces are the most contiguous. It keeps each entry of fixed that is not 0.
//
// The lists have one length, the shape is positive and fixed is not negative. ok is false if fixed allows no grid.
func Choose(ranks int, shape []int, periodic []bool, fixed []int) (dims []int, ok bool) {
	s := search{shape: shape, periodic: periodic, fixed: fixed, known: map[[2]int]*choice{}}
	cells, most := big.NewInt(1), 1
	for d, n := range shape {
		cells.Mul(cells, big.NewInt(int64(n)))
		if fixed[d] > 0 {
			n = fixed[d]
		}
		most = int(min(int64(ranks), int64(most)*int64(min(n, ranks))))
	}
	for _, n := range shape {
		s.faces = append(s.faces, new(big.Int).Div(cells, big.NewInt(int64(n))))
	}
	for used := most; used > 0; used-- {
		if c := s.best(0, used); c != nil {
			for ; c.rest != nil; c = c.rest {
				dims = append(dims, c.ranks)
			}
			return dims, true
		}
	}
	return nil, false
}

type search struct {
	shape, fixed []int
	periodic     []bool
	// faces has the cells in one cut across each dimension. Exact numbers make ties exact.
	faces []*big.Int
	known map[[2]int]*choice
}

// A choice is the ranks along one dimension, and the surface of its cuts with those of the later ones.
type choice struct {
	ranks   int
	surface *big.Int
	rest    *choice
}

// best lays exactly so many ranks along the dimensions from d on, or returns nil.
func (s *search) best(d, ranks int) *choice {
	if d == len(s.shape) {
		if ranks > 1 {
			return nil
		}
		return &choice{surface: new(big.Int)}
	}
	best, known := s.known[[2]int{d, ranks}]
	if known {
		return best
	}
	for _, n := range divisors(ranks) {
		if n > s.shape[d] || s.fixed[d] != 0 && s.fixed[d] != n {
			continue
		}
		rest := s.best(d+1, ranks/n)
		if rest == nil {
			continue
		}
		cuts := n - 1
		if s.periodic[d] && n > 1 {
			cuts++
		}
		surface := big.NewInt(int64(cuts))
		surface.Mul(surface, s.faces[d]).Add(surface, rest.surface)
		if best == nil || surface.Cmp(best.surface) <= 0 {
			best = &choice{n, surface, rest}
		}
	}
	s.known[[2]int{d, ranks}] = best
	return best
}

// divisors are in rising order.
func divisors(n int) (all []int) {
	for i := 1; i <= n/i; i++ {
		if n%i == 0 {
			all = append(all, i, n/i)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
