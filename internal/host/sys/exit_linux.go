package sys

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// AwaitExit waits for a process that need not be our child, and reports whether the kernel said that it
// has gone. It returns false at once for one that cannot be watched from here.
func (p Process) AwaitExit(ctx context.Context) bool {
	fd, gone := p.open()
	if fd < 0 {
		return gone
	}
	_ = unix.SetNonblock(fd, true) // so that the runtime's poller takes it
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer func() { _ = pidfd.Close() }()
	defer context.AfterFunc(ctx, func() { _ = pidfd.SetReadDeadline(time.Now()) })()
	conn, err := pidfd.SyscallConn()
	return err == nil && conn.Read(func(fd uintptr) bool { return Readable(int(fd)) }) == nil
}

// Gone reports whether the kernel says that the process has ended, reaped or not.
func (p Process) Gone() bool {
	fd, gone := p.open()
	if fd >= 0 {
		_ = unix.Close(fd)
	}
	return gone
}

// open returns a pidfd of the process, or -1 if it has gone or cannot be watched.
func (p Process) open() (fd int, gone bool) {
	if !p.Local() {
		return -1, false
	}
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		return -1, errors.Is(err, unix.ESRCH)
	}
	if p.superseded() || Readable(fd) {
		_ = unix.Close(fd)
		return -1, true
	}
	return fd, false
}
