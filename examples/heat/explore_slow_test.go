//go:build slow

package main

import (
	"context"
	"io"
	"path/filepath"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/examples/internal/jobtest"
	"github.com/muster-ft/muster/ft"
)

func TestSlowEveryKillPoint(t *testing.T) {
	explore := func(name string, plot jobtest.Plot, maxRanks int, opts ...chaos.Option) {
		t.Run(name, func(t *testing.T) {
			small := problem{width: 9, height: 11, steps: 4, interval: 2, picture: filepath.Join(t.TempDir(), "heat.png")}
			plot.Explore(t, jobtest.Program{Want: small.answer(), Run: func(ctx context.Context, job *ft.Job, retire <-chan struct{}, output io.Writer) error {
				own := small
				own.maxRanks, own.retire, own.output = maxRanks, retire, output
				return own.run(ctx, job)
			}}, opts...)
		})
	}
	explore("shrinking", jobtest.Plot{Ranks: 3}, 0)
	explore("with a spare and an earlier death", jobtest.Plot{Ranks: 3, Spares: 1}, 0, chaos.Kill(0, 25))
	explore("one retires and the job grows", jobtest.Plot{Ranks: 3, Spares: 2, Retirees: []int{0}, Logs: "after step 4: 4 ranks go on"}, 4)
	explore("all retire to storage", jobtest.Plot{Ranks: 2, Retirees: []int{0, 1}, Stored: true, Logs: "from step 2 of an earlier job"}, 0)
}
