package jobtest

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// A Program is an example in the test's own process.
type Program struct {
	// Run is one rank. retire is closed at a rank that is to retire, and otherwise nil.
	Run func(ctx context.Context, job *ft.Job, retire <-chan struct{}, output io.Writer) error
	// Want is what it must print.
	Want string
}

// A Plot is what happens in a run besides the deaths.
type Plot struct {
	Ranks, Spares int
	Retirees      []int // at the first checkpoint
	// Stored gives the job a Dir, from which a later job of one rank goes on.
	Stored bool
	// Logs is logged if nobody dies.
	Logs string
}

// Explore checks the program's output for every point of death.
func (p Plot) Explore(t *testing.T, program Program, opts ...chaos.Option) {
	body, judge := p.Stage(t, program)
	t.Log(chaos.Explore(t, p.Ranks, body, append(opts, chaos.Spares(p.Spares), judge)...), "runs")
}

// Stage returns the program as a body for package chaos, and the check of each run.
func (p Plot) Stage(t *testing.T, program Program) (func(context.Context, *ft.Job) error, chaos.Option) {
	var logged strings.Builder
	log.SetOutput(&logged)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	dir, warned := filepath.Join(t.TempDir(), "saved"), make(chan struct{})
	if close(warned); p.Stored {
		t.Setenv("MUSTER_CHECKPOINTS", dir)
	}

	var mu sync.Mutex
	var printed []string
	play := func(ctx context.Context, job *ft.Job, retire <-chan struct{}) error {
		var output strings.Builder
		err := program.Run(ctx, job, retire, &output)
		mu.Lock()
		defer mu.Unlock()
		if output.Len() > 0 {
			printed = append(printed, output.String())
		}
		if retire != nil && errors.Is(err, resilient.ErrRetired) {
			return nil
		}
		return err
	}
	body := func(ctx context.Context, job *ft.Job) error {
		if !job.Replacement() && slices.Contains(p.Retirees, job.World().Rank()) {
			return play(ctx, job, warned)
		}
		return play(ctx, job, nil)
	}
	return body, chaos.After(func(killed []int) error {
		defer func() { printed = nil }()
		defer logged.Reset()
		// A leader that dies just after printing cannot tell its successor so.
		if len(printed) > 1+len(killed) || len(printed) == 0 && len(p.Retirees) < p.Ranks {
			return fmt.Errorf("the result was printed %d times", len(printed))
		}
		if p.Stored {
			job, err := ft.Init(t.Context())
			if err := errors.Join(err, play(t.Context(), job, nil), os.RemoveAll(dir)); err != nil {
				return err
			}
		}
		if text := logged.String(); len(killed) == 0 && !strings.Contains(text, p.Logs) || p.Stored != strings.Contains(text, "of an earlier job") {
			return fmt.Errorf("the log does not fit %+v:\n%s", p, text)
		}
		if !slices.Equal(slices.Compact(slices.Clone(printed)), []string{program.Want}) {
			return fmt.Errorf("the ranks printed %q, want %q", printed, program.Want)
		}
		return nil
	})
}
