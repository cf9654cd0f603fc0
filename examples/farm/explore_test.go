package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

func TestEveryKillPointOfAWorker(t *testing.T) {
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	dir := t.TempDir()
	var want, printed strings.Builder
	for i := range 9 {
		path := fmt.Sprint(dir, "/", i)
		fmt.Fprintf(&want, "%s  %s\n", writeFile(t, path, path), path)
	}
	runs := chaos.Explore(t, 4, func(ctx context.Context, job *ft.Job) error {
		if job.World().Rank() == managerRank {
			return manage(ctx, job.World(), dir, &printed)
		}
		return work(ctx, job.World())
	}, chaos.Protect(managerRank), chaos.After(func([]int) error {
		defer printed.Reset()
		if printed.String() != want.String() {
			return fmt.Errorf("printed\n%swant\n%s", &printed, &want)
		}
		return nil
	}))
	t.Log(runs, "runs")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// The worker goes while the last answer is being printed, when the manager waits for nothing more from it.
func TestADeathAfterTheLastAnswerIsReported(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	dir, workers := t.TempDir(), make(chan *ft.Job, 1)
	writeFile(t, dir+"/only", "")
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		if job.World().Rank() == managerRank {
			return manage(ctx, job.World(), dir, writerFunc(func(line []byte) (int, error) {
				return len(line), (<-workers).Leave(ctx)
			}))
		}
		workers <- job
		if err := work(ctx, job.World()); !errors.Is(err, ft.ErrClosed) {
			return fmt.Errorf("the worker ended with: %w", err)
		}
		return nil
	})
	if strings.Count(logged.String(), "worker 1 died") != 1 {
		t.Errorf("the log is %q", &logged)
	}
}
