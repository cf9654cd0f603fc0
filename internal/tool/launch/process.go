package launch

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// signalProcess signals p, and never another process that has since been given its id.
func signalProcess(p sys.Process, sig syscall.Signal) {
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if p.Local() && sys.Identify(p.PID) == p {
		_ = handle.Signal(sig)
	}
}

// isTerminal reports whether f is a terminal, and whether it is the one that controls this process.
func isTerminal(f *os.File) (terminal, controlling bool) {
	conn, err := f.SyscallConn()
	if err != nil {
		return false, false
	}
	_ = conn.Control(func(fd uintptr) {
		_, err := unix.IoctlGetTermios(int(fd), getTermios)
		terminal = err == nil
		_, err = unix.IoctlGetInt(int(fd), unix.TIOCGPGRP)
		controlling = terminal && err == nil
	})
	return terminal, controlling
}
