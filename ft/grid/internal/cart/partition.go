package cart

import (
	"math"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

// A Partition gives each rank of a Topology a box of an array, with a halo round it. No box is empty.
type Partition struct {
	Topology
	Shape []int
	Halo  int
	// Corners says that the halo has its edges and corners, and not only its faces.
	Corners bool
}

const (
	maxDims = 32
	// maxTransfers bounds the pieces of a halo, which multiply with the dimensions.
	maxTransfers = 1 << 16
)

// Divide checks a wish and completes it for so many ranks. In the wish, Periodic and Dims may be nil, and an entry
// of Dims may be 0 to have it chosen. The result shares no memory with it.
func Divide(wish Partition, ranks int) (Partition, error) {
	n := len(wish.Shape)
	switch {
	case n < 1 || n > maxDims:
		return Partition{}, fault.Invalid("Shape has %d dimensions, and may have 1 to %d", n, maxDims)
	case len(wish.Periodic) != 0 && len(wish.Periodic) != n, len(wish.Dims) != 0 && len(wish.Dims) != n:
		return Partition{}, fault.Invalid("Shape has %d dimensions, Periodic %d and Dims %d", n, len(wish.Periodic), len(wish.Dims))
	case slices.Min(wish.Shape) < 1:
		return Partition{}, fault.Invalid("Shape %v is not positive", wish.Shape)
	case wish.Halo < 0 || len(wish.Dims) > 0 && slices.Min(wish.Dims) < 0:
		return Partition{}, fault.Invalid("Halo %d or Dims %v is negative", wish.Halo, wish.Dims)
	}
	p, fixed := wish, make([]int, n)
	p.Shape, p.Periodic = slices.Clone(wish.Shape), make([]bool, n)
	copy(p.Periodic, wish.Periodic)
	copy(fixed, wish.Dims)
	var ok bool
	if p.Dims, ok = Choose(ranks, p.Shape, p.Periodic, fixed); !ok {
		return Partition{}, fault.Invalid("Dims %v needs more than %d ranks, or more cells than Shape %v", fixed, ranks, p.Shape)
	}
	return p, p.checkSize()
}

// checkSize judges by the worst box, so that all ranks agree.
func (p Partition) checkSize() error {
	cells, transfers := 1, 1
	for d, n := range p.Shape {
		if max(n, p.Halo) > math.MaxInt/4 || p.first(d, 1)+2*p.Halo > math.MaxInt/cells {
			return fault.Invalid("a box of Shape %v with Halo %d has more cells than an int can count", p.Shape, p.Halo)
		}
		cells *= p.first(d, 1) + 2*p.Halo
		thinnest := n / p.Dims[d]
		others := 2 * ((p.Halo + thinnest - 1) / thinnest)
		if !p.Periodic[d] {
			others = min(others, p.Dims[d]-1)
		}
		if others = min(others, maxTransfers); !p.Corners {
			transfers += others
		} else {
			transfers = int(min(int64(transfers)*int64(1+others), maxTransfers+1))
		}
		if transfers > maxTransfers {
			return fault.Invalid("Halo %d on a grid of %v would come in more than %d pieces", p.Halo, p.Dims, maxTransfers)
		}
	}
	return nil
}

// first returns the first cell along a dimension of the ranks at a coordinate. The first ranks take the cells left over.
func (p Partition) first(d, coord int) int {
	return coord*(p.Shape[d]/p.Dims[d]) + min(coord, p.Shape[d]%p.Dims[d])
}

// owner is the inverse of first.
func (p Partition) owner(d, cell int) (coord int) {
	each, extra := p.Shape[d]/p.Dims[d], p.Shape[d]%p.Dims[d]
	return max(cell/(each+1), (cell-extra)/each)
}

// Box returns a rank's cells, which are none for a rank outside the grid.
func (p Partition) Box(rank int) (start, size []int) {
	start, size = make([]int, len(p.Shape)), make([]int, len(p.Shape))
	coords, _ := p.Coords(rank)
	for d, coord := range coords {
		start[d], size[d] = p.first(d, coord), p.first(d, coord+1)-p.first(d, coord)
	}
	return start, size
}

// Padded returns the shape of a rank's box with its halo.
func (p Partition) Padded(rank int) []int {
	_, padded := p.Box(rank)
	for d := range padded {
		padded[d] += 2 * p.Halo
	}
	return padded
}
