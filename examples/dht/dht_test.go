package main

import (
	"context"
	"io"
	"log"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/examples/internal/jobtest"
	"github.com/muster-ft/muster/ft"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "."); err != nil {
		log.Fatal(err)
	}
}

func TestAsDocumented(t *testing.T) {
	result := jobtest.Start(t, jobtest.Spec{Ranks: 4, Args: []string{"-entries", "500"}}).MustSucceed()
	if want := "500 entries stored and found, with 4 of 4 ranks left\n"; result.Stdout != want {
		t.Errorf("printed %q, want %q", result.Stdout, want)
	}
}

// The example checks every entry itself, so a run that returns nil has lost none.
func TestEveryKillPoint(t *testing.T) {
	*entries, *buckets = 5, 1
	chaos.Explore(t, 3, func(ctx context.Context, job *ft.Job) error { return fillAndCheck(ctx, job.World(), io.Discard) })
}
