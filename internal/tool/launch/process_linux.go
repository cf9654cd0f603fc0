package launch

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TCGETS

// ownExecutable works even after the file has been deleted or replaced.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

// detachedGroup starts a child in a process group of its own, with no controlling terminal.
func detachedGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true, Noctty: true} }
