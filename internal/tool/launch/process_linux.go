package launch

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TCGETS

// ownExecutable works even after the file has been deleted or replaced.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

func ownNiceness() int {
	raw, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // it cannot fail for the caller
	return 20 - raw
}

// detachedGroup starts a child in a process group of its own, with no controlling terminal.
func detachedGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true, Noctty: true} }
