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
	ranks, spares, maxRanks int
	retirees                []int // at the first checkpoint
	stored                  bool
	logs                    string // is logged if nobody dies
}

func TestEveryKillPoint(t *testing.T) {
	t.Run("shrinking", func(t *testing.T) { plot{ranks: 3}.explore(t) })
	t.Run("with a spare and an earlier death", func(t *testing.T) { plot{ranks: 3, spares: 1}.explore(t, chaos.Kill(0, 25)) })
	t.Run("one retires and the job grows", func(t *testing.T) {
		plot{ranks: 3, spares: 2, maxRanks: 4, retirees: []int{0}, logs: "after step 4: 4 ranks go on"}.explore(t)
	})
	t.Run("all retire to storage", func(t *testing.T) {
		plot{ranks: 2, retirees: []int{0, 1}, stored: true, logs: "from step 2 of an earlier job"}.explore(t)
	})
}

func (p plot) explore(t *testing.T, opts ...chaos.Option) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	small := problem{width: 9, height: 11, steps: 4, interval: 2, picture: filepath.Join(t.TempDir(), "heat.png")}
	small.maxRanks = p.maxRanks
	dir, warned := filepath.Join(t.TempDir(), "saved"), make(chan struct{})
	if close(warned); p.stored {
		t.Setenv("MUSTER_CHECKPOINTS", dir)
	}

	var mu sync.Mutex
	var printed []string
	play := func(ctx context.Context, job *ft.Job, retires bool) error {
		var output strings.Builder
		own := small
		if own.output = &output; retires {
			own.retire = warned
		}
		err := own.run(ctx, job)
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
		if p.stored {
			// A later job, of one rank, finishes the work.
			job, err := ft.Init(t.Context())
			if err := errors.Join(err, play(t.Context(), job, false), os.RemoveAll(dir)); err != nil {
				return err
			}
		}
		if text := logged.String(); len(killed) == 0 && !strings.Contains(text, p.logs) || p.stored != strings.Contains(text, "of an earlier job") {
			return fmt.Errorf("the log does not fit %+v:\n%s", p, text)
		}
		// A leader that dies just after printing cannot tell its successor so.
		if len(printed) > 1+len(killed) || !slices.Equal(slices.Compact(slices.Clone(printed)), []string{small.answer()}) {
			return fmt.Errorf("the ranks printed %q, want %q", printed, small.answer())
		}
		return nil
	}
	t.Log(chaos.Explore(t, p.ranks, func(ctx context.Context, job *ft.Job) error {
		return play(ctx, job, !job.Replacement() && slices.Contains(p.retirees, job.World().Rank()))
	}, append(opts, chaos.Spares(p.spares), chaos.After(judge))...), "runs")
}
