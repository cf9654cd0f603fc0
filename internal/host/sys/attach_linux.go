package sys

import "golang.org/x/sys/unix"

// AllowAttach lets a process and its descendants use cross-memory attach on this one where Yama's
// ptrace_scope is 1. With no process it does nothing.
func AllowAttach(pid int) {
	if pid > 0 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0) // fails where there is no Yama
	}
}
