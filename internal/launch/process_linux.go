package launch

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/roster"
)

// ownExecutable works even after the file has been deleted or replaced.
const ownExecutable = "/proc/self/exe"

// signalProcess signals p, and never another process that has since been given its id.
func signalProcess(p roster.Process, sig syscall.Signal) {
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if p.Local() && roster.Identify(p.PID) == p {
		_ = handle.Signal(sig)
	}
}

// isStopped reports whether a signal has stopped the process.
func isStopped(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}

// isTerminal reports whether f is a terminal, and whether it is the one that controls this process.
func isTerminal(f *os.File) (terminal, controlling bool) {
	conn, err := f.SyscallConn()
	if err != nil {
		return false, false
	}
	_ = conn.Control(func(fd uintptr) {
		_, err := unix.IoctlGetTermios(int(fd), unix.TCGETS)
		terminal = err == nil
		_, err = unix.IoctlGetUint32(int(fd), unix.TIOCGPGRP)
		controlling = terminal && err == nil
	})
	return terminal, controlling
}
