package roster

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
	if now := Identify(p.PID); now.Local() && now != p {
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
