package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
)

type collectiveCall = func(p *player, c *ft.Comm) error

func sumOf(p *player, c *ft.Comm, n int, op ft.Op) error {
	return c.Allreduce(p.Ctx, ft.Slice(make([]int, n)), ft.Slice(make([]int, n)), op)
}

func TestARankThatSpoilsACollectiveRevokesIt(t *testing.T) {
	four := make([]int, 4)
	one, all := ft.Slice(four[:1]), ft.Slice(make([]int, 3))
	var noContext context.Context
	spoilers := []struct {
		class error
		says  string
		call  collectiveCall
	}{
		{context.DeadlineExceeded, "Barrier", func(p *player, c *ft.Comm) error { return c.Barrier(p.briefly()) }},
		{context.Canceled, "Dup", func(p *player, c *ft.Comm) error { return errorOf(c.Dup(p.ended())) }},
		{ft.ErrCanceled, "Ibarrier", func(p *player, c *ft.Comm) error { r := c.Ibarrier(); r.Cancel(); return p.wait(r) }},
		{ft.ErrInvalid, "context is nil", func(_ *player, c *ft.Comm) error { return c.Barrier(noContext) }},
		{ft.ErrInvalid, "root 3", func(p *player, c *ft.Comm) error { return c.Bcast(p.Ctx, one, 3) }},
		{ft.ErrInvalid, "string", func(p *player, c *ft.Comm) error { return c.Bcast(p.Ctx, ft.Slice([]string{}), 0) }},
		{ft.ErrInvalid, "zero Op", func(p *player, c *ft.Comm) error { return sumOf(p, c, 1, ft.Op{}) }},
		{ft.ErrInvalid, "holds 24 bytes", func(p *player, c *ft.Comm) error { return c.Allreduce(p.Ctx, one, all, ft.Sum) }},
		{ft.ErrInvalid, "float64", func(p *player, c *ft.Comm) error { return c.Allreduce(p.Ctx, one, ft.Value(new(float64)), ft.Sum) }},
		{ft.ErrInvalid, "overlap", func(p *player, c *ft.Comm) error {
			return c.Allreduce(p.Ctx, ft.Slice(four[:2]), ft.Slice(four[1:3]), ft.Sum)
		}},
		{ft.ErrInvalid, "2 counts", func(p *player, c *ft.Comm) error { return c.Allgatherv(p.Ctx, one, all, []int{1, 1}) }},
		{ft.ErrInvalid, "add up", func(p *player, c *ft.Comm) error { return c.Allgatherv(p.Ctx, one, all, []int{1, 1, 2}) }},
	}
	play(t, cast(3), func(p *player) {
		for i, spoiler := range spoilers {
			c := p.dup()
			p.meet(fmt.Sprint("made", i))
			if p.me == 1 {
				err := spoiler.call(p, c)
				if p.Want(err, spoiler.class); !strings.Contains(err.Error(), spoiler.says) {
					p.Fatalf("%q does not say %q", err, spoiler.says)
				}
			}
			p.fails(p.tryGet(c, 1, 0), ft.ErrRevoked)
		}
		p.works(p.w, 0, 1, 2)
	})
}

func TestRanksInDifferentCollectivesNeverHang(t *testing.T) {
	one := func() ft.Buffer { return ft.Value(new(int)) }
	// odd is 1 at rank 1, and 0 elsewhere. Where some ranks only send, they may succeed.
	mismatches := map[string]func(p *player, c *ft.Comm, odd int) error{
		"kind": func(p *player, c *ft.Comm, odd int) error {
			if odd == 1 {
				return c.Barrier(p.Ctx)
			}
			return errorOf(c.Dup(p.Ctx))
		},
		"small size":            func(p *player, c *ft.Comm, odd int) error { return sumOf(p, c, 1+odd, ft.Sum) },
		"large size":            func(p *player, c *ft.Comm, odd int) error { return sumOf(p, c, bulkInts+odd, ft.Sum) },
		"operator":              func(p *player, c *ft.Comm, odd int) error { return sumOf(p, c, 1, []ft.Op{ft.Sum, ft.Max}[odd]) },
		"all send":              func(p *player, c *ft.Comm, _ int) error { return c.Bcast(p.Ctx, ft.Slice(make([]int, bulkInts)), p.me) },
		"all receive":           func(p *player, c *ft.Comm, _ int) error { return c.Reduce(p.Ctx, one(), one(), ft.Sum, p.me) },
		"all wait for the next": func(p *player, c *ft.Comm, _ int) error { return c.Bcast(p.Ctx, one(), (p.me+1)%3) },
		"the awaited rank has finished": func(p *player, c *ft.Comm, _ int) error {
			// Rank 0 is left waiting for rank 2, whose part goes to rank 1, which never enters.
			switch p.me {
			case 0:
				return c.Bcast(p.Ctx, one(), 2)
			case 2:
				p.Must(c.Gather(p.Ctx, one(), ft.Buffer{}, 1))
			}
			return p.tryGet(c, 0, 0)
		},
	}
	play(t, cast(3), func(p *player) {
		names, comms := slices.Sorted(maps.Keys(mismatches)), p.dups(len(mismatches))
		p.meet("made")
		var results []func() error
		for i, name := range names {
			results = append(results, p.aside(func() error { return mismatches[name](p, comms[i], p.me%2) }))
		}
		for i, result := range results {
			if err := result(); !errors.Is(err, ft.ErrRevoked) && !errors.Is(err, ft.ErrInvalid) || !comms[i].Revoked() {
				p.Errorf("%s: got %v", names[i], err)
			}
		}
		p.works(p.w, 0, 1, 2)
	})
}

func TestASlowRankIsNoMismatch(t *testing.T) {
	playMeanwhile(t, cast(4), func(p *player) {
		// The others stand still, in different collectives, for long enough to ask after each other.
		v := p.me
		if p.me == 1 {
			time.Sleep(1200 * time.Millisecond)
		}
		p.Must(p.w.Bcast(p.Ctx, ft.Value(&v), 0))
		p.Must(p.w.Reduce(p.Ctx, ft.Value(&v), ft.Value(&v), ft.Sum, 2))
		p.works(p.w, 0, 1, 2, 3)
	})
}
