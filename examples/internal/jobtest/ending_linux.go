package jobtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
)

// SignalLauncher does what a scheduler would.
func (j *Job) SignalLauncher(signal syscall.Signal) {
	j.t.Helper()
	j.check(j.cmd.Process.Signal(signal))
}

// AwaitInit returns once a process of a watched job has a socket, and so has reached Init. A job forms without its
// spares, so its progress does not show that one has begun to catch signals.
func (j *Job) AwaitInit(number int) {
	j.t.Helper()
	isSocket := func(descriptor string) bool {
		target, _ := os.Readlink(descriptor) // it may have been closed
		return strings.HasPrefix(target, "socket:")
	}
	for deadline := time.Now().Add(defaultTimeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if pid, err := j.pid(number); err == nil {
			descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
			if slices.ContainsFunc(descriptors, isSocket) {
				return
			}
		}
	}
	j.t.Fatalf("process %d has not reached Init", number)
}

// MustRetire is Wait for a job whose ranks all retire. That is neither a success nor a failure of any rank.
func (j *Job) MustRetire() Result {
	j.t.Helper()
	result := j.Wait()
	if result.ExitCode != 128+int(syscall.SIGTERM) || !strings.Contains(result.Stderr, "its ranks have retired") ||
		strings.Contains(result.Stderr, "failed: exit") {
		j.t.Fatalf("want a retirement, but the exit code is %d:\n%s", result.ExitCode, result.Stderr)
	}
	return result
}

// Crash kills the launcher of a watched job and the given ranks, which are all that live, as a loss of power would.
func (j *Job) Crash(ranks ...int) {
	j.t.Helper()
	// Stopped, the launcher records no death and starts no spare.
	j.SignalLauncher(syscall.SIGSTOP)
	j.Kill(ranks...)
	j.SignalLauncher(syscall.SIGKILL)
	<-j.exited
}

// AwaitVersion returns once a checkpoint has reached dir.
func AwaitVersion(t *testing.T, dir string) {
	t.Helper()
	store, err := storage.Open(dir)
	for deadline := time.Now().Add(defaultTimeout); err == nil && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		var versions []storage.ID
		if versions, err = store.Versions(t.Context()); len(versions) > 0 {
			return
		}
	}
	t.Fatalf("no checkpoint has reached %s (%v)", dir, err)
}
