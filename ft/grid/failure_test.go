package grid_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/grid"
	"github.com/muster-ft/muster/ft/resilient"
)

var line = grid.Config{Shape: []int{8}, Halo: 1}

// Rank 0 stops, and the others go on exchanging until they hear of it.
func TestARankThatGivesUpKeepsNobodyWaiting(t *testing.T) {
	for name, giveUp := range map[string]func(ctx context.Context, c *ft.Comm, g *grid.Grid) error{
		"a revoke": func(ctx context.Context, c *ft.Comm, g *grid.Grid) error {
			return errors.Join(c.Revoke(), expect(exchange(ctx, g, line, 0, 0), ft.ErrRevoked, "grid.Exchange at rank 0"))
		},
		"a long slice": func(ctx context.Context, _ *ft.Comm, g *grid.Grid) error {
			return expect(grid.Exchange(ctx, g, make([]int, 5)), ft.ErrInvalid, "has 5 elements, and the padded box [4] has 4")
		},
		"pointers": func(ctx context.Context, _ *ft.Comm, g *grid.Grid) error {
			p := grid.Start(g, make([]*int, 4))
			return errors.Join(expect(p.Wait(ctx), ft.ErrInvalid, "holds a ptr"), expect(p.Wait(ctx), ft.ErrInvalid, "already been waited for"))
		},
		"a freed grid": func(ctx context.Context, _ *ft.Comm, g *grid.Grid) error {
			return errors.Join(g.Free(), expect(exchange(ctx, g, line, 0, 0), ft.ErrInvalid, "freed"))
		},
		"a nil context": func(_ context.Context, _ *ft.Comm, g *grid.Grid) error {
			var none context.Context
			return expect(exchange(none, g, line, 0, 0), ft.ErrInvalid, "context is nil")
		},
	} {
		t.Run(name, func(t *testing.T) {
			chaos.Run(t, 4, onGrid(line, func(ctx context.Context, c *ft.Comm, g *grid.Grid) (err error) {
				if c.Rank() == 0 {
					return giveUp(ctx, c, g)
				}
				for err == nil {
					err = exchange(ctx, g, line, c.Rank(), 0)
				}
				return errors.Join(expect(err, ft.ErrRevoked, ""), expect(c.Barrier(ctx), ft.ErrRevoked, ""))
			}))
		})
	}
}

func TestAnEndedContextRevokes(t *testing.T) {
	chaos.Run(t, 2, onGrid(line, func(ctx context.Context, c *ft.Comm, g *grid.Grid) error {
		if c.Rank() == 1 {
			return expect(c.Barrier(ctx), ft.ErrRevoked, "")
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		return expect(exchange(ended, g, line, 0, 0), context.Canceled, "")
	}))
}

func TestAShortHaloIsNoSuccess(t *testing.T) {
	chaos.Run(t, 2, onGrid(line, func(ctx context.Context, c *ft.Comm, g *grid.Grid) error {
		if c.Rank() == 0 {
			return expect(grid.Exchange(ctx, g, make([][2]int32, g.Len())), ft.ErrInvalid, "rank 1 sent 0 bytes for a halo of 8")
		}
		// Waiting would revoke, perhaps before rank 0 has looked.
		p := grid.Start(g, make([]struct{}, g.Len()))
		if err := expect(c.Barrier(ctx), ft.ErrRevoked, ""); err != nil || p.Wait(ctx) != nil {
			return err
		}
		return errors.New("a halo that was too long was taken")
	}))
}

// Nobody revokes, so ranks far from the dead one must stop by themselves.
func TestADeathEndsExchangesAsItDoesCollectives(t *testing.T) {
	chaos.Explore(t, 4, func(ctx context.Context, job *ft.Job) error {
		c := job.World()
		g, err := grid.New(ctx, c, line)
		for step := 0; step < 3 && err == nil; step++ {
			if err = exchange(ctx, g, line, c.Rank(), step); err == nil && step == 1 {
				err = c.Barrier(ctx)
			}
		}
		if e, _ := errors.AsType[*ft.Error](err); errors.Is(err, ft.ErrProcFailed) && !slices.Equal(e.Failed, c.Failed()) {
			return fmt.Errorf("the error names %v: %w", e.Failed, err)
		}
		if err != nil && !ft.Recoverable(err) {
			return err
		}
		if _, err = c.Agree(ctx, 0); err != nil && !errors.Is(err, ft.ErrProcFailed) {
			return err
		}
		if c.Revoked() {
			return errors.New("a death revoked the program's communicator")
		}
		return nil
	})
}

func TestAnExchangeNamesTheDead(t *testing.T) {
	chaos.Run(t, 4, func(ctx context.Context, job *ft.Job) error {
		c := job.World()
		g, err := grid.New(ctx, c, line)
		if err = errors.Join(err, errorOf(c.Agree(ctx, 0))); c.Rank() == 3 {
			return errors.Join(err, job.Leave(ctx))
		}
		for range c.Failures(ctx) {
			break
		}
		err = exchange(ctx, g, line, c.Rank(), 0)
		if e, _ := errors.AsType[*ft.Error](err); !errors.Is(err, ft.ErrProcFailed) || !slices.Equal(e.Failed, []int{3}) {
			return fmt.Errorf("want the failure of rank 3, got: %w", err)
		}
		return nil
	})
}

func TestEachEpochHasItsGrid(t *testing.T) {
	cfg := grid.Config{Shape: []int{3, 2}, Halo: 1, Periodic: []bool{true, false}}
	chaos.Explore(t, 3, func(ctx context.Context, job *ft.Job) error {
		var grids []*grid.Grid
		_, err := resilient.Run(ctx, job.World(), resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			g, err := grid.New(ctx, e.Comm(), cfg)
			if err != nil {
				return err
			}
			grids = append(grids, g)
			return exchange(ctx, g, cfg, e.Comm().Rank(), e.Number())
		})
		for _, g := range grids {
			err = errors.Join(err, expect(g.Free(), ft.ErrInvalid, "freed"))
		}
		return err
	})
}
