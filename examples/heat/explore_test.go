package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

func TestEveryKillPoint(t *testing.T) {
	const ranks = 4
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	p := problem{width: 9, height: 11, steps: 4, interval: 2}
	*width, *height, *steps, *interval, *out = p.width, p.height, p.steps, p.interval, filepath.Join(t.TempDir(), "heat.png")

	var printed [ranks]strings.Builder
	runs := chaos.Explore(t, ranks, func(ctx context.Context, job *ft.Job) error {
		return solve(ctx, job.World(), &printed[job.World().Rank()])
	}, chaos.After(func(killed []int) error {
		lines := 0
		for rank := range printed {
			if text := printed[rank].String(); text == p.output() {
				lines++
			} else if text != "" {
				return fmt.Errorf("rank %d printed %q, want %q", rank, text, p.output())
			}
			printed[rank].Reset()
		}
		// A leader that dies just after printing cannot tell its successor so.
		if lines < 1 || lines > 1+len(killed) {
			return fmt.Errorf("the checksum was printed %d times", lines)
		}
		return nil
	}))
	t.Log(runs, "runs")
}
