package heartbeats

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
)

// BenchmarkDetection measures from a SIGSTOP of one rank in eight until the last survivor knows.
func BenchmarkDetection(b *testing.B) {
	var times []time.Duration
	for b.Loop() {
		j := startOnOneHost(b, 8, withTimeout)
		time.Sleep(timeout + rand.N(timeout)) // to any phase of the beats
		struck := time.Now()
		j.signal(syscall.SIGSTOP, 7)
		times = append(times, j.finish(upTo(7), []int{7}, ft.CauseHeartbeatTimeout).Sub(struck))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	for name, i := range map[string]int{"min-ms": 0, "median-ms": len(times) / 2, "max-ms": len(times) - 1} {
		b.ReportMetric(float64(times[i].Milliseconds()), name)
	}
}

// usage sums the time on a core, and the number of turns on one, over all threads of the job.
func (j *job) usage() (nanoseconds, turns float64) {
	for _, r := range j.ranks {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", r.Process.Pid))
		check(j.t, err)
		for _, path := range threads {
			text, err := os.ReadFile(path)
			check(j.t, err)
			var ran, waited, count float64
			_, err = fmt.Sscan(string(text), &ran, &waited, &count)
			check(j.t, err)
			nanoseconds, turns = nanoseconds+ran, turns+count
		}
	}
	return nanoseconds, turns
}

// BenchmarkIdleRank measures all that one of eight idle ranks uses.
func BenchmarkIdleRank(b *testing.B) {
	const ranks = 8
	for _, setting := range []string{"off", "250ms", "100ms"} {
		b.Run(setting, func(b *testing.B) {
			j := startOnOneHost(b, ranks, "MUSTER_FAILURE_TIMEOUT="+setting)
			time.Sleep(time.Second) // for the start to be over
			ranBefore, turnsBefore := j.usage()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			ran, turns := j.usage()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(ran-ranBefore)/float64(b.Elapsed())/ranks, "%core")
			b.ReportMetric((turns-turnsBefore)/b.Elapsed().Seconds()/ranks, "wakes/s")
			j.finish(upTo(ranks), nil, 0)
		})
	}
}
