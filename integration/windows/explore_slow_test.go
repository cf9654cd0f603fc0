//go:build slow

package windows

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

// TestSlowEveryKillPointOfEveryEpoch has nobody revoke, and every rank stop at its first error.
func TestSlowEveryKillPointOfEveryEpoch(t *testing.T) {
	for mode, in := range epochs {
		for _, n := range []int{2, 20000} {
			t.Run(fmt.Sprint(mode, "-", n), func(t *testing.T) {
				t.Parallel()
				var successes atomic.Int64
				chaos.Explore(t, 3, func(ctx context.Context, job *ft.Job) (err error) {
					x := exposed{memory: make([]int64, n+1)}
					if x.Window, err = job.World().NewWindow(ctx, ft.Slice(x.memory)); err == nil {
						var right bool
						if right, err = roundTrip(ctx, job.World(), x, in, n, false); err == nil && !right {
							return errors.New("an epoch succeeded with the wrong data")
						}
						// A window that the others may still be using is freed only after they agree.
						_, _ = job.World().Agree(ctx, 0)
						err = errors.Join(err, x.Free(ctx))
					} else {
						_, _ = job.World().Agree(ctx, 0)
					}
					if err == nil {
						successes.Add(1)
					} else if ft.Recoverable(err) {
						return nil
					}
					return err
				})
				if successes.Load() == 0 {
					t.Error("no rank ever succeeded")
				}
			})
		}
	}
}
