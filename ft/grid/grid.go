// Package grid divides an array of any dimensions among the ranks of a communicator, and exchanges the halos that a
// stencil needs. Each rank keeps its box of the array in a row-major slice, padded with the halo on every side.
//
// A Grid belongs to one communicator, so make a new one after a shrink, and in each epoch of resilient.Run.
package grid

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/grid/internal/cart"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// Config describes a grid. It is the same at all ranks.
type Config struct {
	// Shape is the whole array's, of 1 to 32 dimensions.
	Shape []int
	// Periodic says which dimensions wrap round. If it is nil, none does.
	Periodic []bool
	// Halo is how many cells pad a box on each side. It may be wider than the boxes.
	Halo int
	// Corners has an exchange fill the halo's edges and corners, as well as its faces.
	Corners bool
	// Dims fixes the number of ranks along each dimension for which it is not 0. It may be nil.
	Dims []int
}

// A Grid is a Cartesian grid of ranks, each with a box of an array. Ranks keep their numbers, and lie in row-major
// order. Those that do not fit in the grid are idle: their boxes are empty, and they have no neighbours.
// A nil Grid has no dimensions, and its operations fail with [ft.ErrInvalid].
type Grid struct {
	// private carries the halos, apart from the program's messages on comm.
	comm, private   *ft.Comm
	partition       cart.Partition
	padded          []int
	sends, receives []cart.Transfer
	// posting keeps the messages of one exchange together, since they match by their order.
	posting sync.Mutex
}

var errNilGrid = fault.Invalid("the grid did not come from New")

// New lays out as many of c's ranks as can each have a cell, in the grid whose boxes have the least surface between
// them. Along a dimension, the boxes' sizes differ by at most 1.
//
// It is collective, and fails as [ft.Comm.Dup] does. A Config that is bad, or differs between ranks, is
// [ft.ErrInvalid] at all of them.
func New(ctx context.Context, c *ft.Comm, cfg Config) (*Grid, error) {
	g, err := build(ctx, c, cfg)
	return g, wrap("grid.New", c, err)
}

func build(ctx context.Context, c *ft.Comm, cfg Config) (*Grid, error) {
	p, invalid := cart.Divide(cart.Partition{
		Topology: cart.Topology{Dims: cfg.Dims, Periodic: cfg.Periodic}, Shape: cfg.Shape, Halo: cfg.Halo, Corners: cfg.Corners,
	}, c.Size())
	digest := fnv.New64a()
	fmt.Fprint(digest, p)
	// The greatest digest and the least.
	bounds := [2]uint64{digest.Sum64(), ^digest.Sum64()}
	switch err := c.Allreduce(ctx, ft.Value(&bounds), ft.Value(&bounds), ft.Max); {
	case err != nil:
		return nil, err
	case invalid != nil:
		return nil, invalid
	case bounds[0] != ^bounds[1]:
		return nil, fault.Invalid("the Config differs between ranks; here it is %+v", cfg)
	}
	private, err := c.Dup(ctx)
	if err != nil {
		return nil, err
	}
	inner := bridge.Comm(c)
	inner.Engine().Lock()
	inner.Shadow(bridge.Comm(private))
	inner.Engine().Unlock()

	g := &Grid{comm: c, private: private, partition: p, padded: p.Padded(c.Rank())}
	g.sends, g.receives = p.Transfers(c.Rank())
	return g, nil
}

// wrap names the call that the program made, in place of the one beneath that failed.
func wrap(op string, c *ft.Comm, err error) error {
	if beneath, ok := errors.AsType[*ft.Error](err); ok {
		err = beneath.Err
	}
	return bridge.Error(op, c.Rank(), err)
}

func (g *Grid) valid() bool { return g != nil && g.private != nil }

// Free gives the grid up, without waiting for anyone. Exchanges that have begun still complete.
// resilient.Run frees the grids of an epoch when it ends.
func (g *Grid) Free() error {
	if !g.valid() {
		return wrap("grid.Free", nil, errNilGrid)
	}
	return wrap("grid.Free", g.comm, g.private.Free())
}

// Dims returns the number of ranks along each dimension.
func (g *Grid) Dims() []int {
	if !g.valid() {
		return nil
	}
	return slices.Clone(g.partition.Dims)
}

// Coords returns a rank's place in the grid, or nil if it has none.
func (g *Grid) Coords(rank int) []int {
	if !g.valid() {
		return nil
	}
	coords, _ := g.partition.Coords(rank)
	return coords
}

// Rank returns the rank at a place, or [ft.ProcNull] if there is none. Periodic coordinates wrap round.
func (g *Grid) Rank(coords ...int) int {
	if g.valid() {
		if rank, ok := g.partition.Rank(coords); ok {
			return rank
		}
	}
	return ft.ProcNull
}

// Shift returns the ranks that lie so many places before and after this one along a dimension, as MPI_Cart_shift
// does. Where there is none, it gives [ft.ProcNull].
func (g *Grid) Shift(dim, by int) (src, dst int) {
	if !g.valid() {
		return ft.ProcNull, ft.ProcNull
	}
	return g.partition.Shift(g.comm.Rank(), dim, by, ft.ProcNull)
}

// Box returns a rank's part of the whole array, as resilient.Block takes it. It is all zeros for a rank that has none.
func (g *Grid) Box(rank int) (start, size []int) {
	if !g.valid() {
		return nil, nil
	}
	return g.partition.Box(rank)
}

// Padded returns the shape of this rank's slices: the size of its box, plus twice the halo.
func (g *Grid) Padded() []int {
	if !g.valid() {
		return nil
	}
	return slices.Clone(g.padded)
}

// Len returns the length of this rank's slices, which is the product of Padded.
func (g *Grid) Len() int {
	if !g.valid() {
		return 0
	}
	cells := 1
	for _, n := range g.padded {
		cells *= n
	}
	return cells
}

// checkSlice refuses a longer slice too, which was probably made for another grid.
func checkSlice[T any](g *Grid, s []T) error {
	switch {
	case !g.valid():
		return errNilGrid
	case len(s) != g.Len():
		return fault.Invalid("the slice has %d elements, and the padded box %v has %d", len(s), g.padded, g.Len())
	}
	return datatype.Slice(s).Err()
}

// Interior describes this rank's box in s, without the halo. s has Len elements.
func Interior[T any](g *Grid, s []T) ft.Buffer {
	if err := checkSlice(g, s); err != nil {
		return bridge.PublicBuffer(datatype.Refused(err)).(ft.Buffer)
	}
	_, size := g.Box(g.comm.Rank())
	return ft.Subarray(s, g.padded, slices.Repeat([]int{g.partition.Halo}, len(size)), size)
}
