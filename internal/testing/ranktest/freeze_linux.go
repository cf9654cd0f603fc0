package ranktest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Freeze stops a rank, and returns once every thread of it has stopped.
func (r *Rank) Freeze(rank int) (thaw func()) {
	r.Helper()
	r.Signal(rank, syscall.SIGSTOP)
	// A test that fails should not wait for the rank. It may be gone by then.
	pid := r.PID(rank)
	r.Cleanup(func() {
		if r.Failed() {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	})
	r.Eventually("the rank to stop", func() bool {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		r.Must(err)
		return !slices.ContainsFunc(threads, func(path string) bool {
			status, err := os.ReadFile(path)
			return err == nil && !bytes.Contains(status, []byte("State:\tT"))
		})
	})
	return func() { r.Signal(rank, syscall.SIGCONT) }
}
