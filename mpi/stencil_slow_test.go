//go:build slow

package mpi

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/s3test"
	"github.com/muster-ft/muster/mpi/internal/mpitest"
)

const plateHeight, plateWidth, stencilSteps = 120, 100, 500

// serialPlate computes what the stencils do, on one rank and in Go.
func serialPlate(steps int) []float64 {
	u, next := make([]float64, plateHeight*plateWidth), make([]float64, plateHeight*plateWidth)
	for n := range u {
		u[n] = float64(n / plateWidth * (n % plateWidth) % 97)
	}
	at := func(i, j int) float64 { return u[(i+plateHeight)%plateHeight*plateWidth+(j+plateWidth)%plateWidth] }
	for range steps {
		for n := range u {
			i, j := n/plateWidth, n%plateWidth
			next[n] = u[n] + ((at(i-1, j)+at(i+1, j))+(at(i, j-1)+at(i, j+1))-4*u[n])/1024
		}
		u, next = next, u
	}
	return u
}

func serialResult(steps int) string {
	var sum uint64
	for n, cell := range serialPlate(steps) {
		sum += math.Float64bits(cell) % 1000003 * uint64(n+1)
	}
	return fmt.Sprintf("checksum %d after %d steps\n", sum, steps)
}

func buildInjector(t *testing.T) string {
	t.Helper()
	return buildWith(t, "mpicc", "tests/recovery/faults.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
}

// injection gives a launcher's flags for faults, in the words of tests/recovery/faults.c.
func injection(injector, faults string) []string {
	return []string{"-x", "LD_PRELOAD=" + injector, "-x", "FAULTS=" + faults}
}

// A stencil is a program, with the library that injects its faults.
type stencil struct {
	command          []string
	injector, result string
}

// run takes the flags of mpiexec, and faults. A job that succeeds must print the serial result.
func (s stencil) run(t *testing.T, flags, faults string, status int, said ...string) string {
	t.Helper()
	if status == 0 {
		said = append(said, s.result)
	}
	job := mpitest.Mpiexec(t, slices.Concat(strings.Fields(flags), injection(s.injector, faults), s.command, []string{strconv.Itoa(stencilSteps)})...)
	out := wantEnding(t, job, status, said...)
	if strings.Count(out, "checksum") != strings.Count(out, s.result) || status != 0 && strings.Contains(out, "checksum") {
		t.Fatalf("a wrong result has been printed:\n%s", out)
	}
	return out
}

// resume proves that a job on so many ranks has gone on from a step, and not from the start.
func (s stencil) resume(t *testing.T, dir string, ranks, step int) {
	t.Helper()
	out := s.run(t, fmt.Sprintf("-n %d --checkpoints %s", ranks, dir), "", 0)
	if strings.Count(out, fmt.Sprintf("made %d steps", stencilSteps-step)) != ranks {
		t.Fatalf("want %d ranks to go on from step %d:\n%s", ranks, step, out)
	}
}

// inGo runs one epoch on a directory's checkpoints, in this process.
func inGo(t *testing.T, dir string, plate []float64, call func(context.Context, *resilient.Epoch, resilient.Piece) error) {
	t.Helper()
	job, err := ft.Init(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	shape := []int{plateHeight, plateWidth}
	if _, err := resilient.Run(t.Context(), job.World(), resilient.Config{Dir: dir}, func(ctx context.Context, e *resilient.Epoch) error {
		return call(ctx, e, resilient.Block("plate", shape, []int{0, 0}, shape, ft.Slice(plate)))
	}); err != nil {
		t.Error(err)
	}
	if err := job.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func wantPlateInGo(t *testing.T, dir string, want int) {
	t.Helper()
	plate := make([]float64, plateHeight*plateWidth)
	inGo(t, dir, plate, func(ctx context.Context, e *resilient.Epoch, p resilient.Piece) error {
		step, _, err := e.Load(ctx, p)
		if same := slices.Equal(plate, serialPlate(want)); err == nil && (step != want || !same) {
			t.Errorf("Go has loaded step %d, want %d; the cells are equal: %v", step, want, same)
		}
		return err
	})
}

func (s stencil) survives(t *testing.T) {
	t.Run("kills", func(t *testing.T) {
		t.Parallel()
		s.run(t, "-n 4", "K0@150 K2@350", 0, "rank 0 failed: killed", "rank 2 failed: killed")
	})
	t.Run("spares", func(t *testing.T) {
		t.Parallel()
		s.run(t, "-n 2 --spares 1 --respawn 1", "K1@150 K0@350", 0, "joined as rank 1", "joined as rank 0")
	})
	t.Run("restart", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		s.run(t, "-n 2 --checkpoints "+dir, "F0@250 F1@250", 137)
		wantPlateInGo(t, dir, 200)
		s.resume(t, dir, 3, 200)
	})
	t.Run("retirement", func(t *testing.T) {
		t.Parallel()
		// Two at once would lose the checkpoint if they died. The last makes no step twice.
		s.run(t, "-n 3", "T0@150 T1@150", 0, "rank 0 left the job", "rank 1 left the job", "made 200 steps", "made 500 steps")
	})
}

func TestSlowStencilsSurvive(t *testing.T) {
	t.Parallel()
	injector, result := buildInjector(t), serialResult(stencilSteps)
	c := stencil{[]string{buildWith(t, "mpicc", "examples/stencil/surviving.c")}, injector, result}
	t.Run("C", c.survives)
	t.Run("Fortran", stencil{[]string{buildWith(t, "mpifort", "examples/stencil/surviving.f90")}, injector, result}.survives)
	t.Run("Python", stencil{[]string{debianPython, "examples/stencil/surviving.py"}, injector, result}.survives)

	t.Run("all retire", func(t *testing.T) {
		dir := t.TempDir()
		c.run(t, "-n 2 --checkpoints "+dir, "T0@250 T1@250", 143, "the job is unfinished")
		c.resume(t, dir, 1, 300)
	})
	t.Run("from Go", func(t *testing.T) {
		dir := t.TempDir()
		inGo(t, dir, serialPlate(123), func(ctx context.Context, e *resilient.Epoch, p resilient.Piece) error { return e.Save(ctx, 123, p) })
		c.resume(t, dir, 3, 123)
	})
	t.Run("muster run", func(t *testing.T) {
		args := slices.Concat([]string{"run", "-n", "2", "--respawn", "1"}, injection(injector, "K0@150"), c.command)
		job := installed(t, "muster", append(args, strconv.Itoa(stencilSteps))...)
		wantEnding(t, job, 0, result, "spare 2 joined as rank 0")
	})
}

func TestSlowTheStencilResumesFromABucket(t *testing.T) {
	c := stencil{[]string{buildWith(t, "mpicc", "examples/stencil/surviving.c")}, buildInjector(t), serialResult(stencilSteps)}
	s3test.Start(t)
	const place = "s3://" + s3test.Bucket + "/plate"
	c.run(t, "-n 2 --checkpoints "+place, "T0@250 T1@250", 143)
	c.resume(t, place, 3, 300)
}
