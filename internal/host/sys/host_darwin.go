package sys

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Loopback is the name of the loopback interface.
const Loopback = "lo0"

// Namespace names this boot, since macOS has one namespace of each kind. It is empty if unknown.
func Namespace(string) string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid")
	return boot
}

// Cores describes the set of cores that this process may use, and counts them.
func Cores() (set string, count int) { return "all", runtime.NumCPU() }

// ProcessState says when a process started, in the kernel's own terms, and whether a signal has stopped
// it. The time is empty if there is no such process.
func ProcessState(pid int) (started string, stopped bool) {
	const stoppedState = 4 // SSTOP in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", false
	}
	return fmt.Sprint(info.Proc.P_starttime.Nano()), info.Proc.P_stat == stoppedState
}

// ResidentBytes measures this process's memory. It asks ps, because the kernel's call needs cgo.
func ResidentBytes() (int, error) {
	text, err := exec.Command("/bin/ps", "-o", "rss=", "-p", strconv.Itoa(os.Getpid())).Output()
	if err != nil {
		return 0, fmt.Errorf("ps: %w", err)
	}
	kib, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return kib << 10, err
}

// Socket returns a stream socket that child processes do not inherit.
func Socket(family int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

// DeferPort does nothing: macOS chooses a socket's port at bind.
func DeferPort(uintptr) {}

// SendUnpaced does nothing: only Linux lets a socket choose its congestion control.
func SendUnpaced(int) {}
