package main

import (
	"context"
	"flag"
	"io"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/examples/internal/jobtest"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

var thorough = flag.Bool("thorough", false, "explore more ranks, growth and second deaths, and solve the default problem serially")

// tiny has a checkpoint to begin again from, and an iteration after it.
var tiny = problem{Shape: [3]int{3, 4, 4}, Contrast: 10.1, Tolerance: 1e-10, Steps: 3}

func TestEveryKillPoint(t *testing.T) {
	explore := func(name string, plot jobtest.Plot, cfg resilient.Config, opts ...chaos.Option) {
		t.Run(name, func(t *testing.T) { plot.Explore(t, inProcess(tiny, 2, cfg), opts...) })
	}
	explore("parity", jobtest.Plot{Ranks: 3}, resilient.Config{Parity: 1})
	explore("all retire to storage", jobtest.Plot{Ranks: 2, Retirees: []int{0, 1}, Stored: true, Logs: "iteration 2 of an earlier job"}, resilient.Config{})
	if *thorough {
		explore("six ranks", jobtest.Plot{Ranks: 6}, resilient.Config{Parity: 2})
		explore("one retires", jobtest.Plot{Ranks: 3, Retirees: []int{1}}, resilient.Config{})
		explore("growing", jobtest.Plot{Ranks: 2, Spares: 2}, resilient.Config{MaxRanks: 4})
		explore("an earlier death", jobtest.Plot{Ranks: 4, Spares: 1}, resilient.Config{Parity: 2}, chaos.Kill(0, 40))
	}
}

func TestAnyNumberOfRanks(t *testing.T) {
	for _, test := range []struct {
		ranks int
		shape [3]int
	}{{1, usual.Shape}, {7, usual.Shape}, {12, usual.Shape}, {5, [3]int{1, 4, 2}}, {2, [3]int{1, 1, 1}}} {
		p := usual
		p.Shape = test.shape
		body, check := jobtest.Plot{Ranks: test.ranks}.Stage(t, inProcess(p, 25, resilient.Config{}))
		chaos.Run(t, test.ranks, body, check)
	}
}

func inProcess(p problem, interval int, cfg resilient.Config) jobtest.Program {
	return jobtest.Program{Want: p.answer(), Run: func(ctx context.Context, job *ft.Job, retire <-chan struct{}, output io.Writer) error {
		own := cfg
		own.Retire = retire
		return (&solver{p, interval, output}).run(ctx, job, own)
	}}
}
