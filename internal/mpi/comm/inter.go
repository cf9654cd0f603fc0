package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/base/fault"
)

// An intercommunicator is one context over both groups, the first group's ranks before the second's. So a revoke,
// an agreement and the list of failures cover both, and the collectives that make communicators run over both.

// Boundary returns the size of an intercommunicator's first group, or zero. It needs no lock.
func (c *Comm) Boundary() int { return c.boundary }

func (c *Comm) inSecondGroup() bool { return c.boundary > 0 && c.Rank() >= c.boundary }

func dividesInTwo(boundary int, members []int) bool { return boundary > 0 && boundary < len(members) }

// divide gives a new communicator its boundary.
func (c *Comm) divide(boundary int) *Comm {
	c.boundary = boundary
	c.table.control.Divide(c.ID(), boundary)
	return c
}

// Divide is a Dup that makes an intercommunicator, whose first group is the ranks before boundary.
func (c *Comm) Divide(ctx context.Context, boundary int) (*Comm, error) {
	if !dividesInTwo(boundary, c.Members()) {
		return nil, c.refuse(fault.Invalid("a boundary at %d does not divide %d ranks in two", boundary, c.Size()))
	}
	return c.dup(ctx, boundary)
}

// Merge makes an intracommunicator of both groups. One that passes high comes after one that does not.
func (c *Comm) Merge(ctx context.Context, high bool) (*Comm, error) {
	if c.boundary == 0 {
		return nil, c.refuse(fault.Invalid("the communicator is not an intercommunicator"))
	}
	key := 0
	if high {
		key = 1
	}
	return c.split(ctx, "Merge", 0, key, 0)
}

// refuse revokes, so that nobody waits for this rank in a call that it will not go through with. It returns err.
func (c *Comm) refuse(err error) error {
	if c.Usable() == nil {
		c.Revoke()
	}
	return err
}
