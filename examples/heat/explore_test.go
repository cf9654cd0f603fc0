package main

import (
	"context"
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
)

func TestEveryKillPoint(t *testing.T) {
	t.Run("shrinking", func(t *testing.T) { explore(t, 3) })
	t.Run("with a spare", func(t *testing.T) { explore(t, 3, chaos.Spares(1)) })
	t.Run("with a spare and an earlier death", func(t *testing.T) { explore(t, 3, chaos.Spares(1), chaos.Kill(0, 25)) })
}

func explore(t *testing.T, ranks int, opts ...chaos.Option) {
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	small := problem{width: 9, height: 11, steps: 4, interval: 2, picture: filepath.Join(t.TempDir(), "heat.png")}

	var mu sync.Mutex
	var printed []string
	runs := chaos.Explore(t, ranks, func(ctx context.Context, job *ft.Job) error {
		var output strings.Builder
		own := small
		own.output = &output
		err := own.run(ctx, job)
		mu.Lock()
		defer mu.Unlock()
		if output.Len() > 0 {
			printed = append(printed, output.String())
		}
		return err
	}, append(opts, chaos.After(func(killed []int) error {
		defer func() { printed = nil }()
		// A leader that dies just after printing cannot tell its successor so.
		if len(printed) > 1+len(killed) || !slices.Equal(slices.Compact(slices.Clone(printed)), []string{small.answer()}) {
			return fmt.Errorf("the ranks printed %q, want %q", printed, small.answer())
		}
		return nil
	}))...)
	t.Log(runs, "runs")
}
