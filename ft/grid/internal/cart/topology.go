// Package cart is the arithmetic of Cartesian grids of ranks, and of the arrays that are divided among them. It
// sends nothing, and every rank gets the same answers.
package cart

// A Topology is a grid of ranks, which are numbered in row-major order. Its lists have one length.
type Topology struct {
	Dims     []int
	Periodic []bool
}

// Size returns the number of ranks.
func (t Topology) Size() int {
	size := 1
	for _, n := range t.Dims {
		size *= n
	}
	return size
}

// Coords returns a rank's place, if it is in the grid.
func (t Topology) Coords(rank int) (coords []int, ok bool) {
	if rank < 0 || rank >= t.Size() {
		return nil, false
	}
	coords = make([]int, len(t.Dims))
	for d := len(coords) - 1; d >= 0; d-- {
		coords[d], rank = rank%t.Dims[d], rank/t.Dims[d]
	}
	return coords, true
}

// Rank returns the rank at a place, if there is one. Periodic coordinates wrap.
func (t Topology) Rank(coords []int) (rank int, ok bool) {
	if len(coords) != len(t.Dims) {
		return 0, false
	}
	for d, n := range t.Dims {
		at := coords[d]
		if t.Periodic[d] {
			at = wrap(at, n)
		}
		if at < 0 || at >= n {
			return 0, false
		}
		rank = rank*n + at
	}
	return rank, true
}

// Shift returns the ranks that lie so many places before and after a rank along a dimension, or else none.
func (t Topology) Shift(rank, dim, by, none int) (before, after int) {
	coords, ok := t.Coords(rank)
	if !ok || dim < 0 || dim >= len(t.Dims) || !t.Periodic[dim] && by/t.Dims[dim] != 0 {
		return none, none
	}
	own := coords[dim]
	at := func(step int) int {
		coords[dim] = own + step
		if rank, ok := t.Rank(coords); ok {
			return rank
		}
		return none
	}
	by %= t.Dims[dim]
	return at(-by), at(by)
}

func wrap(i, n int) int {
	if i %= n; i < 0 {
		i += n
	}
	return i
}
