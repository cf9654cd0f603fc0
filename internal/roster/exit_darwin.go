package roster

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/sys"
)

// AwaitExit waits for a process that need not be our child, and reports whether the kernel said that it
// has gone. It returns false at once for one that cannot be watched from here.
func (p Process) AwaitExit(ctx context.Context) bool {
	if !p.Local() {
		return false
	}
	queue, err := sys.NewKqueue()
	if err != nil {
		return false
	}
	defer func() { _ = queue.Close() }()
	if err := queue.Change(p.PID, unix.EVFILT_PROC, unix.EV_ADD, unix.NOTE_EXIT); err != nil {
		return errors.Is(err, unix.ESRCH)
	}
	if now := Identify(p.PID); now.Local() && now != p {
		return true
	}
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
