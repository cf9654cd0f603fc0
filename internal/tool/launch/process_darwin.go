package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TIOCGETA

func ownExecutable() (string, error) { return os.Executable() }

func ownNiceness() int {
	niceness, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // it cannot fail for the caller
	return niceness
}

// detachedGroup starts a child in a process group of its own, with no controlling terminal. It takes a new
// session, because TIOCNOTTY works only on /dev/tty here.
func detachedGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
