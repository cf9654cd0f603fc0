//go:build slow

package soak

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/solver"
)

// leastSamples gives each quarter of a run a median.
const leastSamples = 12

// A gauge is a series of samples of something that must not grow.
type gauge struct {
	name    string
	slack   int
	samples []int
}

type gauges struct{ elder, youngsters, launcher, elderFiles, launcherFiles gauge }

// The slack is for the Go heap, whose size steps up and down by megabytes, and for links being set up.
func newGauges() *gauges {
	const slackKiB, slackFiles = 6 << 10, 8
	return &gauges{
		elder:         gauge{name: "resident KiB of the rank that lives throughout", slack: slackKiB},
		youngsters:    gauge{name: "resident KiB of the largest other rank", slack: slackKiB},
		launcher:      gauge{name: "resident KiB of the launcher, with its etcd", slack: slackKiB},
		elderFiles:    gauge{name: "open files of the rank that lives throughout", slack: slackFiles},
		launcherFiles: gauge{name: "open files of the launcher", slack: slackFiles},
	}
}

func (g *gauges) sample(t *testing.T, launcher int, team [ranks]solver.Report) {
	largest := 0
	for _, r := range team[:elder] {
		largest = max(largest, residentKiB(t, r.PID))
	}
	g.youngsters.add(largest)
	g.elder.add(residentKiB(t, team[elder].PID))
	g.launcher.add(residentKiB(t, launcher))
	g.elderFiles.add(openFiles(t, team[elder].PID))
	g.launcherFiles.add(openFiles(t, launcher))
}

func (g *gauge) add(sample int) { g.samples = append(g.samples, sample) }

func (g *gauges) requireFlat(t *testing.T) {
	for _, g := range []gauge{g.elder, g.youngsters, g.launcher, g.elderFiles, g.launcherFiles} {
		g.requireFlat(t)
	}
}

// requireFlat compares the last quarter of the run with the second. The first is for warming up.
func (g *gauge) requireFlat(t *testing.T) {
	medians := quarters(g.samples)
	t.Logf("%s, by quarter: %v", g.name, medians)
	if growth := medians[3] - medians[1]; growth > g.slack {
		t.Errorf("%s rose by %d, which is more than %d", g.name, growth, g.slack)
	}
}

func quarters(samples []int) (medians [4]int) {
	for i := range medians {
		medians[i] = median(samples[i*len(samples)/4 : (i+1)*len(samples)/4])
	}
	return medians
}

func median[T int | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func residentKiB(t *testing.T, pid int) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		t.Fatal(err)
	}
	var mapped, resident int
	if _, err := fmt.Sscan(string(text), &mapped, &resident); err != nil {
		t.Fatal(err)
	}
	return resident * os.Getpagesize() >> 10
}

func openFiles(t *testing.T, pid int) int {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		t.Fatal(err)
	}
	return len(files)
}
