package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

func TestEveryDeath(t *testing.T) {
	const size, steps = 10, 3
	cells, want := make([]uint64, size), uint64(0)
	for range steps {
		want = stir(cells, 0, want)
	}

	body := func(ctx context.Context, job *ft.Job) error {
		total, _, err := survive(ctx, job.World(), resilient.Config{}, size, steps)
		if err == nil && total != want {
			return fmt.Errorf("the total is %d, want %d", total, want)
		}
		return err
	}
	t.Log(chaos.Explore(t, 3, body), "runs that shrink")
	t.Log(chaos.Explore(t, 3, body, chaos.Spares(1)), "runs with a spare")
}
