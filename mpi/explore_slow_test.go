//go:build slow

package mpi

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

// muster runs the installed command, which must end with a given status and print a match for a pattern.
func muster(t *testing.T, status int, pattern string, args ...string) {
	t.Helper()
	cmd := mpitest.Mpiexec(t, args...)
	cmd.Path = filepath.Join(mpitest.Prefix(t), "bin", "muster")
	cmd.Args[0] = cmd.Path
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).Match(out) {
		t.Errorf("muster %q: got %v, want status %d and %q:\n%s", args, err, status, pattern, out)
	}
}

func TestSlowExplore(t *testing.T) {
	t.Parallel()
	plain := mpitest.Compile(t, table.MPICH, "examples/stencil/plain.c")
	muster(t, 1, `(?s)FAIL 0@0.*exit status is 137`, "explore", "-n", "2", plain, "1")
	// Rank 0 sends two messages to make a communicator, and four in each of 100 steps.
	shrink := mpitest.Compile(t, table.OpenMPI, "examples/shrink.c")
	muster(t, 0, `13 passed, 0 failed, 0 not reached`,
		"explore", "-n", "3", "--messages", "0-1,200,399-", "--compare", `\d+ primes, which is \w+`, shrink)
}
