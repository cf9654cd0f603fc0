package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

// regroup calls next until an allreduce over so many ranks has succeeded at all of them.
func regroup(ranks func(size int) bool, next func(context.Context, *ft.Comm) (*ft.Comm, error)) func(context.Context, *ft.Job) error {
	return func(ctx context.Context, job *ft.Job) error {
		for c := job.World(); ; {
			sum, done := c.Rank(), uint64(0)
			if err := c.Allreduce(ctx, ft.Value(&sum), ft.Value(&sum), ft.Sum); err == nil && sum != c.Size()*(c.Size()-1)/2 {
				return fmt.Errorf("%d ranks sum to %d", c.Size(), sum)
			} else if err == nil && ranks(c.Size()) {
				done = 1
			}
			done, err := c.Agree(ctx, done)
			if err != nil && !errors.Is(err, ft.ErrProcFailed) {
				return err
			} else if done == 1 {
				return nil
			}
			if c, err = next(ctx, c); err != nil {
				return err
			}
		}
	}
}

func TestReplaceAtEveryKillPoint(t *testing.T) {
	body := regroup(func(size int) bool { return size == 3 }, func(ctx context.Context, c *ft.Comm) (*ft.Comm, error) {
		return c.Replace(ctx, 0)
	})
	for victim := range 2 {
		t.Log(chaos.Explore(t, 3, body, chaos.Kill(victim, 0), chaos.Spares(2)), "runs")
	}
}

// With one death there are just enough spares, so one that was stranded would hang the run.
func TestGrowAtEveryKillPoint(t *testing.T) {
	body := regroup(func(size int) bool { return size >= 4 }, func(ctx context.Context, c *ft.Comm) (*ft.Comm, error) {
		return c.Grow(ctx, 2)
	})
	t.Log(chaos.Explore(t, 2, body, chaos.Spares(3)), "runs")
}
