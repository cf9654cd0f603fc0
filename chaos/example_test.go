package chaos_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

// exampleT stands in for the *testing.T of your test.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Logf(string, ...any)               {}
func (exampleT) Errorf(format string, args ...any) { log.Panicf(format, args...) }

// Rank 2 dies as it leaves Init, and the others shrink.
func ExampleRun() {
	var t exampleT
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		world := job.World()
		if err := world.Barrier(ctx); !ft.Recoverable(err) {
			return fmt.Errorf("a barrier with a dead rank gave %w", err)
		}
		if err := world.Revoke(); err != nil {
			return err
		}
		survivors, err := world.Shrink(ctx)
		if err == nil && survivors.Rank() == 0 {
			fmt.Println("survivors:", survivors.Size())
		}
		return err
	}, chaos.Kill(2, 0))
	// Output: survivors: 2
}

// Whichever rank dies, and whenever, the survivors count themselves rightly.
func ExampleExplore() {
	var t exampleT
	runs := chaos.Explore(t, 2, func(ctx context.Context, job *ft.Job) error {
		_, err := resilient.Run(ctx, job.World(), resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			one, count := 1, 0
			err := e.Comm().Allreduce(ctx, ft.Value(&one), ft.Value(&count), ft.Sum)
			if err == nil && count != e.Comm().Size() {
				return fmt.Errorf("counted %d of %d ranks", count, e.Comm().Size())
			}
			return err
		})
		return err
	})
	fmt.Println("deaths were tried:", runs > 1)
	// Output: deaths were tried: true
}
