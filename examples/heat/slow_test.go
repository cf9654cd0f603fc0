//go:build slow

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestSlowSixtyFourRanks(t *testing.T) {
	for _, transport := range jobtest.Transports {
		t.Run(transport, func(t *testing.T) {
			p, fifo := problem{width: 61, height: 47, steps: 200, interval: 50}, newFIFO(t)
			job := jobtest.Start(t, jobtest.Spec{Ranks: 64, Transport: transport, Args: p.args(fifo), Watch: jobtest.Stderr})
			job.Await("on 64 ranks")
			job.Kill(0, 17, 63)
			job.Await("61 left")
			p.finishThrough(t, job, fifo)
		})
	}
}

// The job of the README, at its default size.
func TestSlowDefaultProblemWithTimedKill(t *testing.T) {
	picture := filepath.Join(t.TempDir(), "heat.png")
	result := jobtest.Start(t, jobtest.Spec{
		Ranks: 4, Flags: []string{"--kill", "2@100ms"}, Args: []string{"-out", picture},
	}).MustSucceed()
	if !strings.Contains(result.Stderr, "recovered from the loss of ranks [2]") {
		t.Errorf("no recovery was reported:\n%s", result.Stderr)
	}
	problem{width: 768, height: 480, steps: 16000}.check(t, result, picture)
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(readme), result.Stdout) {
		t.Errorf("the README does not show %q", result.Stdout)
	}
}
