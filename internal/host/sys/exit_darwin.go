package sys

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"
)

// AwaitExit waits for a process that need not be our child, and reports whether the kernel said that it
// has gone. It returns false at once for one that cannot be watched from here.
func (p Process) AwaitExit(ctx context.Context) bool {
	queue, gone := p.open()
	if queue < 0 {
		return gone
	}
	defer func() { _ = queue.Close() }()
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		queue.Interrupt()
		close(interrupted)
	})
	defer func() {
		if !stop() {
			<-interrupted // before the descriptor can be another's
		}
	}()
	for {
		if events, err := queue.Wait(make([]unix.Kevent_t, 1), -1); err != nil || len(events) > 0 {
			return err == nil && events[0].Filter == unix.EVFILT_PROC
		}
	}
}

// Gone reports whether the kernel says that the process has ended.
func (p Process) Gone() bool {
	queue, gone := p.open()
	if queue >= 0 {
		_ = queue.Close()
	}
	return gone
}

// open returns a queue that will report the process's exit, or -1 if it has gone or cannot be watched.
func (p Process) open() (queue Kqueue, gone bool) {
	if !p.Local() {
		return -1, false
	}
	queue, err := NewKqueue()
	if err != nil {
		return -1, false
	}
	err = queue.Change(p.PID, unix.EVFILT_PROC, unix.EV_ADD, unix.NOTE_EXIT)
	gone = errors.Is(err, unix.ESRCH) || p.superseded()
	if gone || err != nil {
		_ = queue.Close()
		return -1, gone
	}
	return queue, false
}
