package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

// A plot is what happens in a run besides the deaths.
type plot struct {
	workers, spares, maxWorkers int
	retirees                    []int // after the first step
	stored                      bool
	logs                        string // is logged if nobody dies
}

func TestEveryKillPoint(t *testing.T) {
	t.Run("one retires and the job grows", func(t *testing.T) {
		plot{workers: 3, spares: 2, maxWorkers: 4, retirees: []int{1}, logs: "lost 0 and gained 1 after step 2"}.explore(t)
	})
	t.Run("shrinking, with storage", func(t *testing.T) {
		plot{workers: 2, stored: true, logs: "from step 2 of an earlier job"}.explore(t)
	})
}

func (p plot) explore(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	s := settings{steps: 2, batch: 7, interval: 2, maxWorkers: p.maxWorkers, seed: 4}
	want := s.serial().summary(s.seed)
	dir, warned := filepath.Join(t.TempDir(), "saved"), make(chan struct{})
	if close(warned); p.stored {
		t.Setenv("MUSTER_CHECKPOINTS", dir)
	}

	var mu sync.Mutex
	var printed []string
	play := func(ctx context.Context, job *ft.Job, retires bool) error {
		var output strings.Builder
		w := &worker{settings: s, interrupted: func() bool { return false }, output: &output}
		if retires {
			w.retire = warned
		}
		err := w.run(ctx, job)
		mu.Lock()
		defer mu.Unlock()
		if output.Len() > 0 {
			printed = append(printed, output.String())
		}
		if retires && errors.Is(err, resilient.ErrRetired) {
			return nil
		}
		return err
	}
	judge := func(killed []int) error {
		defer func() { printed = nil }()
		defer logged.Reset()
		if len(printed) < 1 || len(printed) > 1+len(killed) {
			return fmt.Errorf("the result was printed %d times", len(printed))
		}
		if p.stored {
			// A later job, of one worker, finds the finished model.
			job, err := ft.Init(t.Context())
			if err := errors.Join(err, play(t.Context(), job, false), os.RemoveAll(dir)); err != nil {
				return err
			}
		}
		if text := logged.String(); len(killed) == 0 && !strings.Contains(text, p.logs) || p.stored != strings.Contains(text, "of an earlier job") {
			return fmt.Errorf("the log does not fit %+v:\n%s", p, text)
		}
		if !slices.Equal(slices.Compact(printed), []string{want}) {
			return fmt.Errorf("the workers printed %q, want %q", printed, want)
		}
		return nil
	}
	t.Log(chaos.Explore(t, p.workers, func(ctx context.Context, job *ft.Job) error {
		return play(ctx, job, !job.Replacement() && slices.Contains(p.retirees, job.World().Rank()))
	}, chaos.Spares(p.spares), chaos.After(judge)), "runs")
}
