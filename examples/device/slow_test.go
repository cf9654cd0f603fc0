//go:build slow

package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "."); err != nil {
		log.Fatal(err)
	}
}

// start runs the example on the driver that MUSTER_TEST_DRIVER names. Unset, it is OpenCL if that works.
func start(t *testing.T, spec jobtest.Spec) *jobtest.Job {
	t.Helper()
	t.Setenv("POCL_MAX_PTHREAD_COUNT", "1")
	name := os.Getenv("MUSTER_TEST_DRIVER")
	if name == "" {
		d, _, err := openOpenCL(0)
		if d == nil {
			t.Skip(err)
		}
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
	}
	spec.Args = append(spec.Args, "-driver", cmp.Or(name, "opencl"))
	return jobtest.Start(t, spec)
}

// answer solves the problem serially, with no device, bands, halos or checkpoints.
func answer(steps int) string {
	cells, end := make([]uint32, (height+2)*width), (height+1)*width
	for i := width; i < end; i++ {
		cells[i] = uint32(i)
	}
	for range steps {
		old := slices.Clone(cells)
		for i := width; i < end; i++ {
			v := 3*old[i] + 5*old[i-1] + 7*old[i+1] + 11*old[i-width] + 13*old[i+width]
			cells[i] = v ^ v>>15
		}
	}
	hash := fnv.New64a()
	_ = binary.Write(hash, binary.LittleEndian, cells[width:end]) // a hash does not fail
	return fmt.Sprintf("checksum %016x\n", hash.Sum64())
}

func finish(t *testing.T, job *jobtest.Job, steps int) jobtest.Result {
	t.Helper()
	result := job.MustSucceed()
	if want := answer(steps); result.Stdout != want {
		t.Errorf("printed %q, want %q\n%s", result.Stdout, want, result.Stderr)
	}
	return result
}

func TestSlowAnyNumberOfRanks(t *testing.T) {
	for _, c := range []struct {
		ranks     int
		transport string
	}{{1, "shm"}, {2, "tcp"}, {5, "shm"}} {
		t.Run(fmt.Sprintf("%d on %s", c.ranks, c.transport), func(t *testing.T) {
			args := strings.Fields("-steps 53 -checkpoint 10 -duration 0")
			finish(t, start(t, jobtest.Spec{Ranks: c.ranks, Transport: c.transport, Args: args}), 53)
		})
	}
}

func TestSlowDeathsMidRun(t *testing.T) {
	// It prints more than two pages of progress, so the job cannot finish ahead of the test.
	steps := os.Getpagesize() / 14
	for _, c := range []struct {
		name, transport string
		spares          int
		waves           [][]int
		left            []int
	}{
		{"one after the other", "shm", 0, [][]int{{2}, {0}}, []int{2, 1}},
		{"two at once", "tcp", 0, [][]int{{0, 1}}, []int{1}},
		{"a spare", "shm", 1, [][]int{{0}}, []int{3}},
		{"a spare", "tcp", 1, [][]int{{1}}, []int{3}},
	} {
		t.Run(c.name+" on "+c.transport, func(t *testing.T) {
			job := start(t, jobtest.Spec{
				Ranks: 3, Transport: c.transport, Flags: []string{"--spares", strconv.Itoa(c.spares)}, Watch: jobtest.Stderr,
				Args: []string{"-steps", strconv.Itoa(steps), "-checkpoint", "1", "-duration", "0"},
			})
			job.Await("step 3 of")
			for i, wave := range c.waves {
				job.Kill(wave...)
				if line := job.Await(fmt.Sprintf(": %d left", c.left[i])); strings.HasSuffix(line, " step 0\n") {
					t.Errorf("the checkpoint was not used: %s", line)
				}
			}
			finish(t, job, steps)
		})
	}
}

func TestSlowRetiringToStorage(t *testing.T) {
	steps, stored := os.Getpagesize()/14, []string{"--checkpoints", t.TempDir()}
	args := []string{"-steps", strconv.Itoa(steps), "-checkpoint", "1", "-duration", "0"}
	job := start(t, jobtest.Spec{Ranks: 2, Flags: stored, Args: args, Watch: jobtest.Stderr})
	job.Await("step 3 of")
	job.SignalLauncher(syscall.SIGTERM)
	job.MustRetire()
	if result := finish(t, start(t, jobtest.Spec{Ranks: 1, Flags: stored, Args: args}), steps); !strings.Contains(result.Stderr, "going on from step") {
		t.Errorf("the checkpoint was not used:\n%s", result.Stderr)
	}
}

func TestSlowDefaultProblemWithTimedKill(t *testing.T) {
	began := time.Now()
	result := finish(t, start(t, jobtest.Spec{Ranks: 4, Flags: []string{"--kill", "2@1s"}}), 120)
	if !strings.Contains(result.Stderr, "recovered from the loss of ranks [2]") {
		t.Errorf("no recovery was reported:\n%s", result.Stderr)
	}
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("the job took only %v", took)
	}
}
