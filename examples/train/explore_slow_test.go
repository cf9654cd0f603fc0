//go:build slow

package main

import (
	"context"
	"io"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
	"github.com/muster-ft/muster/ft"
)

func TestSlowEveryKillPoint(t *testing.T) {
	explore := func(name string, plot jobtest.Plot, maxWorkers int) {
		s := settings{steps: 2, batch: 7, interval: 2, maxWorkers: maxWorkers, seed: 4}
		t.Run(name, func(t *testing.T) {
			plot.Explore(t, jobtest.Program{Want: s.serial().summary(s.seed), Run: func(ctx context.Context, job *ft.Job, retire <-chan struct{}, output io.Writer) error {
				return (&worker{settings: s, interrupted: func() bool { return false }, retire: retire, output: output}).run(ctx, job)
			}})
		})
	}
	explore("one retires and the job grows", jobtest.Plot{Ranks: 3, Spares: 2, Retirees: []int{1}, Logs: "lost 0 and gained 1 after step 2"}, 4)
	explore("shrinking, with storage", jobtest.Plot{Ranks: 2, Stored: true, Logs: "from step 2 of an earlier job"}, 0)
}
