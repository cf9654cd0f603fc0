package main

import (
	"context"
	"iter"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/grid"
)

// A block is one rank's box of the vectors, each with a halo of one cell.
//
// Go may fuse a product with a sum and round only once, on some machines and in some loops. A conversion forbids
// that, so every product that feeds a sum is in a float64().
type block struct {
	comm        *ft.Comm
	grid        *grid.Grid
	start, size []int
	// row and layer are the distances between neighbours in a vector.
	row, layer int
	// k is the conductivity, u the solution, r the residual, p the direction and q its product with the matrix.
	// The halos of r and q stay 0, so dot products and updates can run over whole vectors.
	k, u, r, p, q []float64
}

func newBlock(ctx context.Context, c *ft.Comm, shape [3]int) (*block, error) {
	g, err := grid.New(ctx, c, grid.Config{Shape: shape[:], Halo: 1})
	if err != nil {
		return nil, err
	}
	padded, vector := g.Padded(), func() []float64 { return make([]float64, g.Len()) }
	b := &block{
		comm: c, grid: g, row: padded[2], layer: padded[1] * padded[2],
		k: slices.Repeat([]float64{1}, g.Len()), u: vector(), r: vector(), p: vector(), q: vector(),
	}
	b.start, b.size = g.Box(c.Rank())
	return b, nil
}

// cells yields each cell's place in the vectors, and in the brick.
func (b *block) cells() iter.Seq2[int, [3]int] {
	return func(yield func(int, [3]int) bool) {
		for n := range b.size[0] * b.size[1] * b.size[2] {
			z, y, x := n/b.size[2]/b.size[1], n/b.size[2]%b.size[1], n%b.size[2]
			if !yield((z+1)*b.layer+(y+1)*b.row+x+1, [3]int{b.start[0] + z, b.start[1] + y, b.start[2] + x}) {
				return
			}
		}
	}
}

// iterate makes one step from the square of the residual's norm, and returns the new one.
func (b *block) iterate(ctx context.Context, rr float64) (float64, error) {
	if err := b.multiply(ctx); err != nil {
		return 0, err
	}
	pq, err := b.dot(ctx, b.p, b.q)
	if err != nil {
		return 0, err
	}
	alpha := rr / pq
	combine(b.u, b.u, alpha, b.p)
	combine(b.r, b.r, -alpha, b.q)
	next, err := b.dot(ctx, b.r, b.r)
	if err != nil {
		return 0, err
	}
	combine(b.p, b.r, next/rr, b.p)
	return next, nil
}

// combine sets to = x + a*y.
func combine(to, x []float64, a float64, y []float64) {
	x, y = x[:len(to)], y[:len(to)]
	for i := range to {
		to[i] = x[i] + float64(a*y[i])
	}
}

func (b *block) dot(ctx context.Context, x, y []float64) (float64, error) {
	var sum ft.ExactSum
	sum.Dot(x, y)
	err := b.comm.Allreduce(ctx, ft.Value(&sum), ft.Value(&sum), ft.Sum)
	return sum.Float64(), err
}

// multiply computes q from p: the core while the halo travels, and then the shell, two faces at a time.
func (b *block) multiply(ctx context.Context) error {
	halo := grid.Start(b.grid, b.p)
	var from, to, coreFrom, coreTo [3]int
	for d, n := range b.size {
		from[d], to[d] = 1, n+1
		coreFrom[d] = min(2, to[d])
		coreTo[d] = max(coreFrom[d], n)
	}
	b.stencil(coreFrom, coreTo)
	if err := halo.Wait(ctx); err != nil {
		return err
	}
	for d := range from {
		lowTo, highFrom := to, from
		lowTo[d], highFrom[d] = coreFrom[d], coreTo[d]
		b.stencil(from, lowTo)
		b.stencil(highFrom, to)
		from[d], to[d] = coreFrom[d], coreTo[d]
	}
	return nil
}

// stencil sets q to the heat that leaves each cell of a box. A face conducts as the mean of its two cells.
func (b *block) stencil(from, to [3]int) {
	k, p, q, row, layer := b.k, b.p, b.q, b.row, b.layer
	flow := func(i, j int) float64 { return float64((k[i] + k[j]) * (p[i] - p[j])) }
	for z := from[0]; z < to[0]; z++ {
		for y := from[1]; y < to[1]; y++ {
			first := z*layer + y*row
			for i := first + from[2]; i < first+to[2]; i++ {
				q[i] = (flow(i, i-layer) + flow(i, i+layer) + flow(i, i-row) + flow(i, i+row) + flow(i, i-1) + flow(i, i+1)) / 2
			}
		}
	}
}
