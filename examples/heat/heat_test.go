package main

import (
	"bytes"
	"fmt"
	"image/png"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/examples/internal/jobtest"
)

func TestMain(m *testing.M) {
	if err := jobtest.Main(m, "."); err != nil {
		log.Fatal(err)
	}
}

// chatty prints several pages of progress, so that a watched job cannot finish ahead of the test,
// and is wide enough to be far from its steady state, so that a lost or repeated step shows.
var chatty = problem{width: 61, height: 47, steps: os.Getpagesize()/4 + 1, interval: 2}

func (p problem) args(picture string) []string {
	return []string{
		"-width", strconv.Itoa(p.width), "-height", strconv.Itoa(p.height),
		"-steps", strconv.Itoa(p.steps), "-checkpoint", strconv.Itoa(p.interval), "-out", picture,
	}
}

// answer solves the problem serially, with no bands, halos or checkpoints.
func (p problem) answer() string {
	grid := newPlate(p.width, p.height)
	for range p.steps {
		old := slices.Clone(grid.cells)
		at := func(x, y int) float64 { return old[y*p.width+x] }
		for i, fixed := range grid.fixed {
			if x, y := i%p.width, i/p.width; !fixed {
				grid.cells[i] = ((at(x, y-1) + at(x, y+1)) + (at(x-1, y) + at(x+1, y))) / 4
			}
		}
	}
	return fmt.Sprintf("checksum %x\n", grid.checksum())
}

func (p problem) check(t *testing.T, result jobtest.Result, picturePath string) {
	t.Helper()
	if want := p.answer(); result.Stdout != want {
		t.Errorf("printed %q, want %q", result.Stdout, want)
	}
	encoded, err := os.ReadFile(picturePath)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(encoded))
	if err != nil {
		t.Fatal(err)
	}
	if size := picture.Bounds().Size(); size.X != p.width || size.Y != p.height {
		t.Errorf("the picture is %v, want (%d,%d)", size, p.width, p.height)
	}
}

// The constant is the same on every architecture, or the example's promise is broken.
func TestChecksumIsPortable(t *testing.T) {
	const want = "checksum e73c8010feeb70c1\n"
	if got := (problem{width: 61, height: 47, steps: 300}).answer(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChecksumTellsOneStepFromTheNext(t *testing.T) {
	further := chatty
	further.steps++
	if chatty.answer() == further.answer() {
		t.Error("the test problem has converged, so it cannot reveal a repeated step")
	}
}

func TestAnyNumberOfRanks(t *testing.T) {
	usual := problem{width: 61, height: 47, steps: 101, interval: 25}
	threeRows := problem{width: 90, height: 5, steps: 11, interval: 4}
	for _, test := range []struct {
		ranks     int
		transport string
		problem   problem
	}{{1, "shm", usual}, {2, "tcp", usual}, {7, "shm", usual}, {5, "shm", threeRows}, {5, "tcp", threeRows}} {
		t.Run(fmt.Sprintf("%d on %s", test.ranks, test.transport), func(t *testing.T) {
			t.Parallel()
			picture := filepath.Join(t.TempDir(), "heat.png")
			spec := jobtest.Spec{Ranks: test.ranks, Transport: test.transport, Args: test.problem.args(picture)}
			test.problem.check(t, jobtest.Start(t, spec).MustSucceed(), picture)
		})
	}
}

func TestDeathsMidRun(t *testing.T) {
	const ranks = 4
	for name, test := range map[string]struct {
		transport string
		waves     [][]int
	}{
		"rank 0":              {"shm", [][]int{{0}}},
		"three at once":       {"shm", [][]int{{0, 1, 3}}},
		"one after the other": {"tcp", [][]int{{2}, {0}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			picture := filepath.Join(t.TempDir(), "heat.png")
			job := jobtest.Start(t, jobtest.Spec{
				Ranks: ranks, Transport: test.transport, Args: chatty.args(picture), Watch: jobtest.Stderr,
			})
			alive := ranks
			job.Await(fmt.Sprintf("on %d ranks", alive))
			for _, victims := range test.waves {
				job.Kill(victims...)
				alive -= len(victims)
				// Progress both before and after shows that the deaths came mid-run.
				job.Await("recovered from the loss of ranks")
				job.Await(fmt.Sprintf("on %d ranks", alive))
			}
			chatty.check(t, job.MustSucceed(), picture)
		})
	}
}

func TestSparesTakeThePlacesOfTheDead(t *testing.T) {
	// Each wave kills processes by the launcher's numbers, in which spares follow the ranks.
	type wave struct {
		victims []int
		size    int
	}
	for name, test := range map[string]struct {
		transport string
		flags     []string
		waves     []wave
	}{
		"a spare is left over":  {"shm", []string{"--spares", "2"}, []wave{{[]int{0}, 4}}},
		"the spares run out":    {"tcp", []string{"--spares", "1"}, []wave{{[]int{2}, 4}, {[]int{4}, 3}}},
		"respawn":               {"shm", []string{"--respawn", "3"}, []wave{{[]int{0}, 4}, {[]int{4}, 4}, {[]int{1}, 4}}},
		"respawn three at once": {"tcp", []string{"--respawn", "3"}, []wave{{[]int{0, 1, 3}, 4}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			picture := filepath.Join(t.TempDir(), "heat.png")
			job := jobtest.Start(t, jobtest.Spec{
				Ranks: 4, Transport: test.transport, Flags: test.flags, Args: chatty.args(picture), Watch: jobtest.Stderr,
			})
			job.Await(fmt.Sprintf("step %d of", 2*chatty.interval)) // so the first has been saved
			for _, wave := range test.waves {
				job.Kill(wave.victims...)
				job.Await(fmt.Sprintf(": %d left, resuming", wave.size))
				job.Await(fmt.Sprintf("on %d ranks", wave.size))
			}
			result := job.MustSucceed()
			chatty.check(t, result, picture)
			if first := fmt.Sprintf("step %d of", chatty.interval); strings.Count(result.Stderr, first) != 1 {
				t.Errorf("the job started again from the beginning:\n%s", result.Stderr)
			}
			if strings.Contains(result.Stderr, "on 5 ranks") {
				t.Errorf("a spare did not wait for a failure:\n%s", result.Stderr)
			}
		})
	}
}

func TestLeaderDiesWritingThePicture(t *testing.T) {
	for _, transport := range jobtest.Transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			p, fifo := problem{width: 61, height: 47, steps: 20, interval: 10}, newFIFO(t)
			job := jobtest.Start(t, jobtest.Spec{Ranks: 3, Transport: transport, Args: p.args(fifo), Watch: jobtest.Stderr})
			job.Await("step 20 of 20")
			job.Kill(0)
			job.Await("recovered from the loss of ranks [0]")
			p.finishThrough(t, job, fifo)
		})
	}
}

// newFIFO makes a place for the picture that holds the leader, since opening it blocks until it has a reader.
func newFIFO(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (p problem) finishThrough(t *testing.T, job *jobtest.Job, fifo string) {
	t.Helper()
	picture, copied := fifo+".png", make(chan error, 1)
	go func() {
		encoded, err := os.ReadFile(fifo)
		if err == nil {
			err = os.WriteFile(picture, encoded, 0o600)
		}
		copied <- err
	}()
	result := job.MustSucceed()
	if err := <-copied; err != nil {
		t.Fatal(err)
	}
	p.check(t, result, picture)
}

func TestUnwritablePictureFailsTheJob(t *testing.T) {
	t.Parallel()
	picture := filepath.Join(t.TempDir(), "missing", "heat.png")
	p := problem{width: 9, height: 9, steps: 1, interval: 1}
	result := jobtest.Start(t, jobtest.Spec{Ranks: 3, Args: p.args(picture)}).Wait()
	if result.ExitCode == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, picture) {
		t.Errorf("want a failure that names the file, and no checksum; got %+v", result)
	}
}
