// Package mpitest installs the C library for tests, and compiles and runs programs with it.
package mpitest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/mpi/internal/table"
)

// prefixVariable names an installation to use, so that several packages can share one build.
const prefixVariable = "MUSTER_TEST_PREFIX"

var built string // by this process

var install = sync.OnceValues(func() (string, error) {
	if prefix := os.Getenv(prefixVariable); prefix != "" {
		return filepath.Abs(prefix)
	}
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/muster-ft/muster/mpi").Output()
	if err == nil {
		built, err = os.MkdirTemp("", "muster-mpi-")
	}
	if err != nil {
		return "", err
	}
	if out, err := exec.Command(filepath.Join(strings.TrimSpace(string(dir)), "build.sh"), built).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build.sh: %w\n%s", err, out)
	}
	return built, nil
})

// Main is the TestMain of a package that calls Prefix.
func Main(m *testing.M) {
	status := m.Run()
	if err := os.RemoveAll(built); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// Prefix returns where the library is installed.
func Prefix(t *testing.T) string {
	t.Helper()
	prefix, err := install()
	if err != nil {
		t.Fatal(err)
	}
	return prefix
}

// Compile returns the executable of a C file, for one face.
func Compile(t *testing.T, face table.Face, source string) string {
	t.Helper()
	prefix, program := Prefix(t), filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), ".c"))
	include, library := "include", "-lmpi"
	if face == table.MPICH {
		include, library = "include/mpich", "-lmpich"
	}
	out, err := exec.CommandContext(t.Context(), "cc", "-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", program, source,
		"-I"+filepath.Join(prefix, include), "-L"+filepath.Join(prefix, "lib"), library, "-lm").CombinedOutput()
	if err != nil {
		t.Fatalf("cc %s: %v\n%s", source, err, out)
	}
	return program
}

// Mpiexec returns a job, which gets SIGTERM after two minutes.
func Mpiexec(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	mpiexec := filepath.Join(Prefix(t), "bin", "mpiexec")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, mpiexec, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Run returns all that a job prints. The job must succeed.
func Run(t *testing.T, args ...string) string {
	t.Helper()
	out, err := Mpiexec(t, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("mpiexec %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}
