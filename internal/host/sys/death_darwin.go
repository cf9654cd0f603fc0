package sys

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// KillAfter sends SIGKILL to this process after a delay, or a little later: macOS has no timer that would.
func KillAfter(delay time.Duration) error {
	time.AfterFunc(delay, func() { _ = unix.Kill(os.Getpid(), unix.SIGKILL) }) // a process may always signal itself
	return nil
}
