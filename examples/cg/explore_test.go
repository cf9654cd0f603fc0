package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

var thorough = flag.Bool("thorough", false, "explore more ranks, growth and second deaths, and solve the default problem serially")

// tiny has a checkpoint to begin again from, and an iteration after it.
var tiny = problem{Shape: [3]int{3, 4, 4}, Contrast: 10.1, Tolerance: 1e-10, Steps: 3}

func TestEveryKillPoint(t *testing.T) {
	explore := func(name string, ranks int, cfg resilient.Config, opts ...chaos.Option) {
		t.Run(name, func(t *testing.T) {
			body, check := inProcess(t, tiny, 2, cfg)
			t.Log(chaos.Explore(t, ranks, body, append(opts, check)...), "runs")
		})
	}
	explore("copies", 3, resilient.Config{})
	explore("parity", 3, resilient.Config{Parity: 1})
	if *thorough {
		explore("six ranks", 6, resilient.Config{Parity: 2})
		explore("growing", 2, resilient.Config{MaxRanks: 4}, chaos.Spares(2))
		explore("an earlier death", 4, resilient.Config{Parity: 2}, chaos.Spares(1), chaos.Kill(0, 40))
	}
}

func TestAnyNumberOfRanks(t *testing.T) {
	for _, test := range []struct {
		ranks int
		shape [3]int
	}{{1, usual.Shape}, {7, usual.Shape}, {12, usual.Shape}, {5, [3]int{1, 4, 2}}, {2, [3]int{1, 1, 1}}} {
		p := usual
		p.Shape = test.shape
		body, check := inProcess(t, p, 25, resilient.Config{})
		chaos.Run(t, test.ranks, body, check)
	}
}

// inProcess returns the program as a body for package chaos, and a check of what it prints.
func inProcess(t *testing.T, p problem, interval int, cfg resilient.Config) (func(context.Context, *ft.Job) error, chaos.Option) {
	log.SetOutput(io.Discard)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	var mu sync.Mutex
	var printed []string
	want := p.answer()
	body := func(ctx context.Context, job *ft.Job) error {
		var output strings.Builder
		err := (&solver{p, interval, &output}).run(ctx, job, cfg)
		mu.Lock()
		defer mu.Unlock()
		if output.Len() > 0 {
			printed = append(printed, output.String())
		}
		return err
	}
	return body, chaos.After(func(killed []int) error {
		defer func() { printed = nil }()
		// A leader that dies just after printing cannot tell its successor so.
		if len(printed) > 1+len(killed) || !slices.Equal(slices.Compact(slices.Clone(printed)), []string{want}) {
			return fmt.Errorf("the ranks printed %q, want %q", printed, want)
		}
		return nil
	})
}
