package grid_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/grid"
)

// field returns a rank's slice before and after an exchange. A cell holds its index in the whole array, plus salt.
func field(g *grid.Grid, cfg grid.Config, rank, salt int) (before, after []int) {
	start, size := g.Box(rank)
	padded := g.Padded()
	before, after = slices.Repeat([]int{-1}, g.Len()), slices.Repeat([]int{-1}, g.Len())
	for i := range before {
		index, outside, exists := 0, 0, size[0] > 0
		for d, rest, scale := len(padded)-1, i, 1; d >= 0; d, rest, scale = d-1, rest/padded[d], scale*cfg.Shape[d] {
			at, n := rest%padded[d]-cfg.Halo, cfg.Shape[d]
			if at < 0 || at >= size[d] {
				outside++
			}
			if at += start[d]; cfg.Periodic != nil && cfg.Periodic[d] {
				at = (at%n + n) % n
			}
			index, exists = index+at*scale, exists && at >= 0 && at < n
		}
		if outside == 0 {
			before[i] = index + salt
		}
		if exists && (outside <= 1 || cfg.Corners) {
			after[i] = index + salt
		}
	}
	return before, after
}

var errWrongHalo = errors.New("an exchange succeeded with a wrong halo")

func exchange(ctx context.Context, g *grid.Grid, cfg grid.Config, rank, salt int) error {
	s, want := field(g, cfg, rank, salt)
	err := grid.Exchange(ctx, g, s)
	if err == nil && !slices.Equal(s, want) {
		return errWrongHalo
	}
	return err
}

// expect returns nil for an error of the class whose text has the words.
func expect(err, class error, words string) error {
	if _, ok := errors.AsType[*ft.Error](err); !ok || !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		return fmt.Errorf("want %q that says %q, got: %w", class.Error(), words, err)
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }

// onGrid makes a body for chaos. The agreement shows every rank to have the grid before anything goes wrong.
func onGrid(cfg grid.Config, body func(ctx context.Context, c *ft.Comm, g *grid.Grid) error) func(context.Context, *ft.Job) error {
	return func(ctx context.Context, job *ft.Job) error {
		c := job.World()
		g, err := grid.New(ctx, c, cfg)
		if err = errors.Join(err, errorOf(c.Agree(ctx, 0))); err != nil {
			return err
		}
		return errors.Join(body(ctx, c, g), errorOf(c.Agree(ctx, 0)))
	}
}

func TestHalosAreFilled(t *testing.T) {
	for name, test := range map[string]struct {
		ranks int
		cfg   grid.Config
	}{
		"faces":                {6, grid.Config{Shape: []int{7, 5, 6}, Halo: 1}},
		"corners":              {8, grid.Config{Shape: []int{5, 6, 5}, Halo: 2, Corners: true, Periodic: []bool{true, false, true}}},
		"alone on a torus":     {1, grid.Config{Shape: []int{3, 2}, Halo: 3, Corners: true, Periodic: []bool{true, true}}},
		"thin boxes":           {5, grid.Config{Shape: []int{6}, Halo: 3}},
		"idle ranks":           {7, grid.Config{Shape: []int{2, 2}, Halo: 1, Corners: true}},
		"no halo":              {2, grid.Config{Shape: []int{4}}},
		"large faces of cells": {2, grid.Config{Shape: []int{300, 300, 4}, Dims: []int{0, 0, 2}, Halo: 1, Periodic: []bool{true, true, true}}},
	} {
		t.Run(name, func(t *testing.T) {
			chaos.Run(t, test.ranks, onGrid(test.cfg, func(ctx context.Context, c *ft.Comm, g *grid.Grid) error {
				// A wildcard would take any halo that went by the program's communicator.
				wildcard := c.Irecv(ft.Slice(make([]int, 1)), ft.AnySource, ft.AnyTag)
				a, wantA := field(g, test.cfg, c.Rank(), 0)
				b, wantB := field(g, test.cfg, c.Rank(), 1e6)
				first, second := grid.Start(g, a), grid.Start(g, b)
				if err := errors.Join(g.Free(), second.Wait(ctx), first.Wait(ctx)); err != nil {
					return err
				}
				if !slices.Equal(a, wantA) || !slices.Equal(b, wantB) {
					return errWrongHalo
				}
				wildcard.Cancel()
				return expect(errorOf(wildcard.Wait(ctx)), ft.ErrCanceled, "")
			}))
		})
	}
}

func TestInteriorsMakeUpTheArray(t *testing.T) {
	cfg := grid.Config{Shape: []int{3, 3, 3}, Halo: 2}
	chaos.Run(t, 5, onGrid(cfg, func(ctx context.Context, c *ft.Comm, g *grid.Grid) error {
		s, _ := field(g, cfg, c.Rank(), 0)
		whole, requests := make([]int, 27), []ft.Request{}
		for rank := range c.Size() {
			start, size := g.Box(rank)
			requests = append(requests, c.Irecv(ft.Subarray(whole, cfg.Shape, start, size), rank, 0), c.Isend(grid.Interior(g, s), rank, 0))
		}
		if err := ft.WaitAll(ctx, requests...); err != nil {
			return err
		}
		for i := range whole {
			if whole[i] != i {
				return fmt.Errorf("the array is %v", whole)
			}
		}
		const none = ft.ProcNull
		src, dst := g.Shift(0, 1)
		want := [][]int{{none, 2, 0}, {none, 3, 1}, {0, none, 2}, {1, none, 3}, {none, none, none}}[c.Rank()]
		if got := []int{src, dst, g.Rank(g.Coords(c.Rank())...)}; !slices.Equal(got, want) || !slices.Equal(g.Dims(), []int{2, 2, 1}) {
			return fmt.Errorf("in a grid of %v: got %v, want %v", g.Dims(), got, want)
		}
		return nil
	}))
}

func TestABadConfigIsInvalidEverywhere(t *testing.T) {
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		c, line := job.World(), []int{9}
		words := []string{"differs between ranks", "differs between ranks", "Halo -1"}[c.Rank()]
		return errors.Join(
			expect(errorOf(grid.New(ctx, c, grid.Config{})), ft.ErrInvalid, fmt.Sprintf("muster: grid.New at rank %d: invalid argument: Shape has 0", c.Rank())),
			expect(errorOf(grid.New(ctx, c, grid.Config{Shape: line, Corners: c.Rank() == 1})), ft.ErrInvalid, "differs between ranks"),
			expect(errorOf(grid.New(ctx, c, grid.Config{Shape: line, Halo: 1 - c.Rank()})), ft.ErrInvalid, words),
			c.Barrier(ctx))
	})
}

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	ctx := t.Context()
	for _, g := range []*grid.Grid{nil, {}} {
		start, size := g.Box(0)
		src, dst := g.Shift(0, 1)
		if g.Dims() != nil || g.Coords(0) != nil || g.Padded() != nil || start != nil || size != nil || g.Len() != 0 ||
			g.Rank() != ft.ProcNull || src != ft.ProcNull || dst != ft.ProcNull {
			t.Error("a grid that was never made has a layout")
		}
		chaos.Run(t, 1, func(ctx context.Context, job *ft.Job) error {
			return errors.Join(
				expect(g.Free(), ft.ErrInvalid, "did not come from New"),
				expect(grid.Exchange(ctx, g, []int{}), ft.ErrInvalid, "did not come from New"),
				expect(job.World().Send(ctx, grid.Interior(g, []int{}), 0, 0), ft.ErrInvalid, "did not come from New"))
		})
	}
	if err := errors.Join(
		expect(errorOf(grid.New(ctx, nil, grid.Config{Shape: []int{1}})), ft.ErrInvalid, "communicator is nil"),
		expect((*grid.Pending)(nil).Wait(ctx), ft.ErrInvalid, "did not come from Start"),
		expect(new(grid.Pending).Wait(ctx), ft.ErrInvalid, "did not come from Start"),
	); err != nil {
		t.Error(err)
	}
}
