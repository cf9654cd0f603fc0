package main

import (
	"context"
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
