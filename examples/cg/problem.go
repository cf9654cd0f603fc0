package main

// A problem is all that the answer depends on: -div(k grad u) = 1 in a brick of cells, with u = 0 round it.
// The fields are exported so that a checkpoint can hold them.
type problem struct {
	Shape               [3]int
	Contrast, Tolerance float64
	Steps               int
}

// conductivity is k. A quarter of the brick is grains of another material.
func (p problem) conductivity(cell [3]int) float64 {
	const grain = 3
	if mix(p.index([3]int{cell[0] / grain, cell[1] / grain, cell[2] / grain}))%4 == 0 {
		return p.Contrast
	}
	return 1
}

func (p problem) index(cell [3]int) uint64 {
	return uint64((cell[0]*p.Shape[1]+cell[1])*p.Shape[2] + cell[2])
}

// mix is a one-to-one hash.
func mix(x uint64) uint64 {
	for range 3 {
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	}
	return x ^ x>>32
}
