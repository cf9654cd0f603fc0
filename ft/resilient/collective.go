package resilient

import (
	"context"

	"github.com/muster-ft/muster/ft"
)

// leader is the rank that speaks to storage for the job.
const leader = 0

// allgatherBytes returns each rank's bytes.
func allgatherBytes(ctx context.Context, c *ft.Comm, own []byte) ([][]byte, error) {
	size, sizes := len(own), make([]int, c.Size())
	if err := c.Allgather(ctx, ft.Value(&size), ft.Slice(sizes)); err != nil {
		return nil, err
	}
	all, byRank := roomFor(sizes)
	if err := c.Allgatherv(ctx, ft.Slice(own), ft.Slice(all), sizes); err != nil {
		return nil, err
	}
	return byRank, nil
}

// gatherBytes returns each rank's bytes at the root.
func gatherBytes(ctx context.Context, c *ft.Comm, own []byte, root int) ([][]byte, error) {
	size, sizes := len(own), []int(nil)
	if c.Rank() == root {
		sizes = make([]int, c.Size())
	}
	if err := c.Gather(ctx, ft.Value(&size), ft.Slice(sizes), root); err != nil {
		return nil, err
	}
	all, byRank := roomFor(sizes)
	return byRank, c.Gatherv(ctx, ft.Slice(own), ft.Slice(all), sizes, root)
}

func roomFor(sizes []int) (all []byte, byRank [][]byte) {
	total := 0
	for _, size := range sizes {
		total += size
	}
	all = make([]byte, total)
	for rest := all; len(byRank) < len(sizes); {
		size := sizes[len(byRank)]
		byRank, rest = append(byRank, rest[:size:size]), rest[size:]
	}
	return all, byRank
}

// bcastBytes returns the root's bytes.
func bcastBytes(ctx context.Context, c *ft.Comm, b []byte, root int) ([]byte, error) {
	size := len(b)
	if err := c.Bcast(ctx, ft.Value(&size), root); err != nil {
		return nil, err
	}
	if c.Rank() != root {
		b = make([]byte, size)
	}
	return b, c.Bcast(ctx, ft.Slice(b), root)
}

// firstError gives every rank the error of the lowest rank that has one. err is the collective's own.
func firstError(ctx context.Context, c *ft.Comm, own error) (first, err error) {
	rank, note := c.Size(), []byte(nil)
	if own != nil {
		rank, note = c.Rank(), []byte(writeNote(fatal, c.Rank(), own))
	}
	if err := c.Allreduce(ctx, ft.Value(&rank), ft.Value(&rank), ft.Min); err != nil || rank == c.Size() {
		return nil, err
	}
	if note, err = bcastBytes(ctx, c, note, rank); err != nil {
		return nil, err
	}
	if rank == c.Rank() {
		return own, nil
	}
	return errorOf(string(note)), nil
}

// together makes one rank's error that of all.
func (e *Epoch) together(ctx context.Context, own error) error {
	first, err := firstError(ctx, e.private, own)
	if err != nil {
		return e.interrupt(err)
	}
	return first
}
