//go:build slow

package libcuda

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// run returns the output of a command that it starts at the root of the module.
func run(t *testing.T, env []string, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "../../..", append(os.Environ(), env...), 10*time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustRun(t *testing.T, env []string, name string, args ...string) string {
	t.Helper()
	output, err := run(t, env, name, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, output)
	}
	return output
}

// build compiles the stand-in. It returns the environment that chooses it, and the file that lists broken rules.
func build(t *testing.T) (env []string, log string) {
	t.Helper()
	sources, _ := filepath.Glob("testdata/*.c") // the pattern is valid
	dir := t.TempDir()
	args := strings.Fields("-std=gnu2x -O2 -Wall -Wextra -Werror -shared -fPIC -fvisibility=hidden -pthread -o")
	args = append(args, filepath.Join(dir, "libcuda.so.1"))
	for _, source := range sources {
		args = append(args, filepath.Join("internal/testing/libcuda", source))
	}
	mustRun(t, nil, "gcc", args...)
	log = filepath.Join(dir, "log")
	return []string{"LD_LIBRARY_PATH=" + dir, "MUSTER_TEST_DRIVER=cuda", "MUSTER_TEST_CUDA_LOG=" + log}, log
}

func TestSlowTheDriverOnTheStandIn(t *testing.T) {
	env, log := build(t)
	t.Run("suite", func(t *testing.T) {
		mustRun(t, env, "go", "test", "-count=1", "-vet=off", "-timeout=6m", "./ft/device", "./ft/device/cuda")
	})
	t.Run("example", func(t *testing.T) {
		dir := t.TempDir()
		mustRun(t, nil, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, "./cmd/muster", "./examples/device")
		output := mustRun(t, env, filepath.Join(dir, "muster"), "run", "-n", "3",
			filepath.Join(dir, "device"), "-driver", "cuda", "-duration", "0")
		if !strings.Contains(output, "checksum a2757d446f89814c\n") {
			t.Errorf("the checksum is wrong:\n%s", output)
		}
	})
	if rules, err := os.ReadFile(log); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("rules were broken:\n%s", rules)
	}
}
