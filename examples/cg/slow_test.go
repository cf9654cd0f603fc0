//go:build slow

package main

import (
	"strings"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

// The serial solver takes minutes over the default problem, so its answer is recorded.
func TestSlowDefaultProblemWithTimedSignals(t *testing.T) {
	want := "checksum 696b15d65c3aa324\n"
	if *thorough {
		want = problem{Shape: [3]int{84, 84, 84}, Contrast: 10, Tolerance: 1e-10, Steps: 10000}.answer()
	}
	result := jobtest.Start(t, jobtest.Spec{Ranks: 6, Flags: []string{"--kill", "2@100ms", "--term", "0@400ms,1@400ms,5@400ms"}}).MustSucceed()
	if result.Stdout != want || !strings.Contains(result.Stderr, "lost ranks [2]") || !strings.Contains(result.Stderr, "on 2 ranks") {
		t.Errorf("want %q after a death and three retirements, got %+v", want, result)
	}
}
