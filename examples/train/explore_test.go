package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

func TestEveryKillPoint(t *testing.T) {
	t.Run("shrinking", func(t *testing.T) { explore(t, 3, 0) })
	t.Run("growing", func(t *testing.T) { explore(t, 2, 1) })
}

func explore(t *testing.T, workers, spares int) {
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	s := settings{steps: 3, batch: 7, interval: 2, maxWorkers: workers + spares, seed: 4}
	want := s.serial()

	var printed, newcomers atomic.Int64
	runs := chaos.Explore(t, workers, func(ctx context.Context, job *ft.Job) error {
		if job.Replacement() {
			newcomers.Add(1)
		}
		w := newWorker(job, s)
		// A worker asks this at every agreement, which lets the test see each of its steps.
		latest, undone := w.model.steps, false
		w.interrupted = func() bool {
			latest, undone = w.model.steps, undone || w.model.steps < latest
			return false
		}
		var output strings.Builder
		err := w.train(ctx, &output)
		if output.String() == want.summary(s.seed) {
			printed.Add(1)
		}
		switch {
		case err != nil:
			return err
		case undone:
			return errors.New("a step was undone")
		case w.model != *want:
			return fmt.Errorf("the model is %v, want %v", w.model, *want)
		}
		return nil
	}, chaos.Spares(spares), chaos.After(func(killed []int) error {
		if times := int(printed.Swap(0)); times < 1 || times > 1+len(killed) {
			return fmt.Errorf("the result was printed %d times", times)
		}
		return nil
	}))
	if spares > 0 && newcomers.Load() == 0 {
		t.Error("no spare ever joined")
	}
	t.Log(runs, "runs")
}
