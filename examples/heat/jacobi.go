package main

import (
	"context"
	"slices"

	"github.com/muster-ft/muster/ft"
)

const haloTag = 0

// A band is one rank's rows of the plate, with a halo row at each end: a copy of the neighbour's
// nearest row, or the plate's edge. It is empty at ranks beyond the number of rows.
type band struct {
	comm         *ft.Comm
	above, below int
	counts       []int // of every rank's cells, without halos

	shape, start, size []int // the plate's rows and columns, and the box of it that cells holds

	width       int
	cells, next []float64
	fixed       []bool
}

func newBand(c *ft.Comm, p *plate) *band {
	// The top and bottom rows never change, so they are nobody's.
	rank, rows := c.Rank(), p.height-2
	workers := min(c.Size(), rows)
	firstRow := func(rank int) int { return 1 + min(rank, workers)*rows/workers }

	b := &band{comm: c, above: rank - 1, below: rank + 1, width: p.width}
	b.shape, b.start, b.size = []int{p.height, p.width}, []int{0, 0}, []int{0, p.width}
	for rank := range c.Size() {
		b.counts = append(b.counts, (firstRow(rank+1)-firstRow(rank))*p.width)
	}
	if rank >= workers {
		return b
	}
	if rank == 0 {
		b.above = ft.ProcNull
	}
	if rank == workers-1 {
		b.below = ft.ProcNull
	}
	start, end := (firstRow(rank)-1)*p.width, (firstRow(rank+1)+1)*p.width
	b.start[0], b.size[0], b.fixed = start/p.width, (end-start)/p.width, p.fixed[start:end]
	b.cells, b.next = slices.Clone(p.cells[start:end]), slices.Clone(p.cells[start:end])
	return b
}

func (b *band) advance(ctx context.Context, steps int) error {
	if len(b.cells) == 0 {
		return nil
	}
	for range steps {
		relax(b.next, b.cells, b.fixed, b.width)
		b.cells, b.next = b.next, b.cells
		if err := b.exchangeHalos(ctx); err != nil {
			return err
		}
	}
	return nil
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

func (b *band) exchangeHalos(ctx context.Context) error {
	row := func(i int) ft.Buffer { return ft.Slice(b.cells[i*b.width : (i+1)*b.width]) }
	last := len(b.cells)/b.width - 1
	return ft.WaitAll(ctx,
		b.comm.Irecv(row(0), b.above, haloTag),
		b.comm.Irecv(row(last), b.below, haloTag),
		b.comm.Isend(row(1), b.above, haloTag),
		b.comm.Isend(row(last-1), b.below, haloTag),
	)
}

// gather puts all the bands into rank 0's plate.
func (b *band) gather(ctx context.Context, p *plate) error {
	return b.comm.Gatherv(ctx, b.innerRows(b.cells), b.innerRows(p.cells), b.counts, 0)
}

func (b *band) innerRows(cells []float64) ft.Buffer {
	if len(cells) > 0 {
		cells = cells[b.width : len(cells)-b.width]
	}
	return ft.Slice(cells)
}
