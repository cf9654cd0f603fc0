package main

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/ft"
)

const haloTag = 0

// advance takes the plate from through a number of steps and leaves all of the result in to, at
// every rank. It does not change from.
func advance(ctx context.Context, c *ft.Comm, from, to *plate, steps int) error {
	// The top and bottom rows never change. Ranks beyond the number of rows between them get none.
	w, rows := from.width, from.height-2
	workers := min(c.Size(), rows)
	firstRow := func(rank int) int { return 1 + min(rank, workers)*rows/workers }

	// The band has a halo row at each end: a copy of the neighbour's nearest row.
	start, end := (firstRow(c.Rank())-1)*w, (firstRow(c.Rank()+1)+1)*w
	band, next := slices.Clone(from.cells[start:end]), slices.Clone(from.cells[start:end])
	if c.Rank() < workers {
		above, below := c.Rank()-1, c.Rank()+1
		if above < 0 {
			above = ft.ProcNull
		}
		if below == workers {
			below = ft.ProcNull
		}
		for range steps {
			relax(next, band, from.fixed[start:end], w)
			band, next = next, band
			if err := exchangeHalos(ctx, c, band, w, above, below); err != nil {
				return err
			}
		}
	}

	counts := make([]int, c.Size())
	for rank := range counts {
		counts[rank] = (firstRow(rank+1) - firstRow(rank)) * w
	}
	return c.Allgatherv(ctx, ft.Slice(band[w:len(band)-w]), ft.Slice(to.cells[w:len(to.cells)-w]), counts)
}

// relax sets each free cell between the halos to the mean of its four neighbours.
func relax(next, band []float64, fixed []bool, w int) {
	for i := w; i < len(band)-w; i++ {
		if !fixed[i] {
			// No product feeds a sum, so no compiler can fuse the two and round differently.
			next[i] = ((band[i-w] + band[i+w]) + (band[i-1] + band[i+1])) / 4
		}
	}
}

func exchangeHalos(ctx context.Context, c *ft.Comm, band []float64, w, above, below int) error {
	row := func(i int) ft.Buffer { return ft.Slice(band[i*w : (i+1)*w]) }
	last := len(band)/w - 1
	return ft.WaitAll(ctx,
		c.Irecv(row(0), above, haloTag),
		c.Irecv(row(last), below, haloTag),
		c.Isend(row(1), above, haloTag),
		c.Isend(row(last-1), below, haloTag),
	)
}
