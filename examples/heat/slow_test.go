//go:build slow

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestSlowSixtyFourRanks(t *testing.T) {
	for _, transport := range jobtest.Transports {
		t.Run(transport, func(t *testing.T) {
			picture := filepath.Join(t.TempDir(), "heat.png")
			job := jobtest.Start(t, jobtest.Spec{
				Ranks: 64, Transport: transport, Args: chatty.args(picture), Watch: jobtest.Stderr,
			})
			job.Await("on 64 ranks")
			job.Kill(0, 17, 63)
			job.Await("on 61 ranks")
			chatty.check(t, job.MustSucceed(), picture)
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
	problem{width: *width, height: *height, steps: *steps}.check(t, result, picture)
}
