package jobtest

import (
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
