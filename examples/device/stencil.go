package main

import (
	"context"
	"encoding/binary"
	"hash/fnv"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/resilient"
)

const (
	width, height = 256, 192
	groupSize     = 64 // threads of a kernel that run together; it divides width
	haloTag       = 0
)

// A kernel starts, on the default stream, to compute count cells of next from first on:
//
//	v := 3*cells[i] + 5*cells[i-1] + 7*cells[i+1] + 11*cells[i-width] + 13*cells[i+width]
//	next[i] = v ^ v>>15
type kernel func(next, cells device.Array[uint32], first, count int) error

// A grid has rows 1 to height, between two rows of zeros. Every rank has room for all of it, so that a new
// division of the rows needs no new memory.
type grid struct {
	cells, next device.Array[uint32]
	stir        kernel
}

func newGrid(d *device.Device, stir kernel) (*grid, error) {
	cells, err := device.Alloc[uint32](d, (height+2)*width)
	if err != nil {
		return nil, err
	}
	next, err := device.Alloc[uint32](d, cells.Len())
	return &grid{cells, next, stir}, err
}

func rows(a device.Array[uint32], from, to int) device.Array[uint32] {
	return a.Slice(from*width, to*width)
}

// A band is one rank's rows of the grid, from top up to end. It is empty at ranks beyond the number of rows.
type band struct {
	*grid
	comm         *ft.Comm
	top, end     int
	above, below int
	counts       []int // of every rank's cells
}

func newBand(c *ft.Comm, g *grid) *band {
	rank, workers := c.Rank(), min(c.Size(), height)
	top := func(rank int) int { return 1 + min(rank, workers)*height/workers }
	b := &band{grid: g, comm: c, top: top(rank), end: top(rank + 1), above: rank - 1, below: rank + 1}
	if rank == 0 {
		b.above = ft.ProcNull
	}
	if rank == workers-1 {
		b.below = ft.ProcNull
	}
	for rank := range c.Size() {
		b.counts = append(b.counts, (top(rank+1)-top(rank))*width)
	}
	return b
}

func (b *band) own() device.Array[uint32] { return rows(b.cells, b.top, b.end) }

func (b *band) piece() resilient.Piece {
	return resilient.Piece{Name: "grid", Offset: (b.top - 1) * width, Data: b.own().Buffer()}
}

// seed gives each cell its own index.
func (b *band) seed(ctx context.Context) error {
	values := make([]uint32, b.own().Len())
	for i := range values {
		values[i] = uint32(b.top*width + i)
	}
	return b.own().Write(ctx, values)
}

func (b *band) step(ctx context.Context) error {
	if b.top == b.end {
		return nil
	}
	row := func(i int) ft.Buffer { return rows(b.cells, i, i+1).Buffer() }
	// The exchange waits for the last step's kernel, since that is on the arrays' stream.
	if _, err := b.comm.Sendrecv(ctx, row(b.top), b.above, haloTag, row(b.end), b.below, haloTag); err != nil {
		return err
	}
	if _, err := b.comm.Sendrecv(ctx, row(b.end-1), b.below, haloTag, row(b.top-1), b.above, haloTag); err != nil {
		return err
	}
	b.cells, b.next = b.next, b.cells
	return b.stir(b.cells, b.next, b.top*width, b.own().Len())
}

// checksum gathers the grid on every device, and hashes it.
func (b *band) checksum(ctx context.Context) (uint64, error) {
	all, values := rows(b.next, 1, height+1), make([]uint32, height*width)
	if err := b.comm.Allgatherv(ctx, b.own().Buffer(), all.Buffer(), b.counts); err != nil {
		return 0, err
	}
	if err := all.Read(ctx, values); err != nil {
		return 0, err
	}
	hash := fnv.New64a()
	err := binary.Write(hash, binary.LittleEndian, values)
	return hash.Sum64(), err
}
