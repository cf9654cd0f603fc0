package launch

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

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

// awaitExit waits for a process that is not our child, and reports whether the kernel said that it
// has gone. It returns false at once for one that cannot be watched from here.
func awaitExit(ctx context.Context, p roster.Process) bool {
	if !p.Local() {
		return false
	}
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		return errors.Is(err, unix.ESRCH)
	}
	_ = unix.SetNonblock(fd, true) // so that the runtime's poller takes it
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer func() { _ = pidfd.Close() }()
	if now := roster.Identify(p.PID); now.Local() && now != p {
		return true
	}
	defer context.AfterFunc(ctx, func() { _ = pidfd.SetReadDeadline(time.Now()) })()
	conn, err := pidfd.SyscallConn()
	return err == nil && conn.Read(isReadable) == nil
}

func isReadable(fd uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if err != unix.EINTR {
			return ready > 0
		}
	}
}

// isStopped reports whether a signal has stopped the process.
func isStopped(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}

// killMarked kills every process with the given environment entry, and those that they fork meanwhile.
func killMarked(mark string) {
	const rounds, pause = 400, 5 * time.Millisecond
	for range rounds {
		found := false
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && isMarked(pid, mark) {
				found = true
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		if !found {
			return
		}
		time.Sleep(pause)
	}
}

func isMarked(pid int, mark string) bool {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return slices.ContainsFunc(bytes.Split(environment, []byte{0}), func(entry []byte) bool { return string(entry) == mark })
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
