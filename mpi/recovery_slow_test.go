//go:build slow

package mpi

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

// debianPython has Debian's mpi4py and NumPy.
const debianPython = "/usr/bin/python3"

// installed returns one of the installation's commands, with the time limit of a job.
func installed(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	command := mpitest.Mpiexec(t, args...)
	command.Path = filepath.Join(filepath.Dir(command.Path), name)
	command.Args[0] = command.Path
	return command
}

// buildWith runs a compiler wrapper, and returns what it has made.
func buildWith(t *testing.T, wrapper, source string, flags ...string) string {
	t.Helper()
	made := filepath.Join(t.TempDir(), "program")
	wantEnding(t, installed(t, wrapper, append([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-o", made, source}, flags...)...), 0)
	return made
}

// wantEnding runs a job, and returns all that it prints.
func wantEnding(t *testing.T, job *exec.Cmd, status int, said ...string) string {
	t.Helper()
	out, _ := job.CombinedOutput() // the status is checked
	missing := slices.ContainsFunc(said, func(text string) bool { return !strings.Contains(string(out), text) })
	if got := job.ProcessState.ExitCode(); got != status || missing {
		t.Fatalf("%v: got status %d, want %d and %q:\n%s", job, got, status, said, out)
	}
	return string(out)
}

func TestSlowTheLoopEndsWellOrSaysWhy(t *testing.T) {
	t.Parallel()
	programs := []string{mpitest.Compile(t, table.OpenMPI, "tests/recovery/loop.c"), mpitest.Compile(t, table.MPICH, "tests/recovery/loop.c")}
	const killed, errRank = 137, 6
	for i, c := range []struct {
		way, flags string
		status     int
		said       string
	}{
		{"lingers", "", 0, "finished on 2 ranks"},
		{"pieces", "", 0, "finished on 2 ranks"},
		{"pieces", "--transport tcp", 0, "finished on 2 ranks"},
		{"derived", "", 0, "finished on 2 ranks"},
		{"derived", "--transport tcp", 0, "finished on 2 ranks"},
		{"careless", "--spares 2", 0, "finished on 3 ranks"},
		{"errors_return", "", 0, "finished on 2 ranks"},
		{"two_loops", "", 0, "finished on 2 ranks"},
		{"retire", "", 0, "finalized at exit: 1"},
		{"death_before", "", 0, "finished on 2 ranks"},
		{"eager_spare", "--respawn 1", 0, "called MPI_Barrier before muster_run"},
		{"death_after", "", killed, "MPI_Finalize: process failed"},
		{"spinning", "", killed, "has not gone back to muster_run"},
		{"uses_world", "", killed, "no rank has failed, but the epoch was cut short"},
		{"data_lost", "", killed, "the checkpoint has been lost"},
		{"too_few", "", killed, "muster_run: too few ranks are left"},
		{"revoked", "", 1, "no rank has failed, but the epoch was cut short"},
		{"bad_argument", "", errRank, "MPI_Send"},
		{"breaks", "", 1, "left its loop before muster_run returned 0"},
		{"nested", "", 1, "loops cannot be nested"},
		{"before_loop", "", 1, "muster_save: it must be called inside the loop"},
		{"bad_option", "", 1, "muster_set: copy: there is no such option"},
		{"no_ndims", "", 1, `muster_save: piece "number": ndims is 0`},
		{"negative_size", "", 1, `muster_save: piece "list": size[0] is -1`},
		{"outside_shape", "", 1, `rank 1: piece "list": the box of size [1] at [1] is not within the shape [1]`},
		{"other_type", "", 1, `"number" was saved as`},
	} {
		t.Run(c.way, func(t *testing.T) {
			t.Parallel()
			job := mpitest.Mpiexec(t, slices.Concat([]string{"-n", "3"}, strings.Fields(c.flags), []string{programs[i%2], c.way})...)
			if out := wantEnding(t, job, c.status, c.said); c.status != 0 && c.way != "death_after" && strings.Contains(out, "finished on") {
				t.Fatalf("the loop has returned 0:\n%s", out)
			}
		})
	}
}

func TestSlowFortranPieces(t *testing.T) {
	t.Parallel()
	program := buildWith(t, "mpifort", "tests/recovery/pieces.f90")
	wantEnding(t, mpitest.Mpiexec(t, "-n", "3", program), 0, "rank 1 left the job", "finished on 2 ranks")
}

func TestSlowPythonPieces(t *testing.T) {
	t.Parallel()
	const program = "tests/recovery/pieces.py"
	wantEnding(t, mpitest.Mpiexec(t, "-n", "3", debianPython, program), 0, "rank 1 left the job", "finished on 2 ranks")
	wantEnding(t, mpitest.Mpiexec(t, "-n", "2", debianPython, program, "raises"), 1, `KeyError: "the program's own"`)
}

func TestSlowThePythonModuleIsTidy(t *testing.T) {
	t.Parallel()
	sources := []string{"recovery/python/muster", "examples/stencil/surviving.py", "tests/recovery/pieces.py"}
	wantEnding(t, exec.CommandContext(t.Context(), "flake8", sources...), 0)
	wantEnding(t, exec.CommandContext(t.Context(), "mypy", append([]string{"--strict", "--cache-dir", os.DevNull}, sources...)...), 0)
}
