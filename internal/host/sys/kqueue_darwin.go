package sys

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Kqueue is a kernel event queue. Child processes do not inherit it.
type Kqueue int

// NewKqueue returns a queue that holds only the event of Interrupt.
func NewKqueue() (Kqueue, error) {
	fd, err := unix.Kqueue()
	if err != nil {
		return -1, fmt.Errorf("kqueue: %w", err)
	}
	q := Kqueue(fd)
	if err := q.Change(0, unix.EVFILT_USER, unix.EV_ADD|unix.EV_CLEAR, 0); err != nil {
		return -1, errors.Join(err, q.Close())
	}
	return q, nil
}

// Change adds, alters or deletes one event.
func (q Kqueue) Change(ident int, filter int16, flags uint16, notes uint32) error {
	change := []unix.Kevent_t{{Ident: uint64(ident), Filter: filter, Flags: flags, Fflags: notes}}
	// An interrupted call has made its change.
	if _, err := unix.Kevent(int(q), change, nil, nil); err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("kevent: %w", err)
	}
	return nil
}

// Interrupt ends the current or next Wait, with an event of EVFILT_USER.
func (q Kqueue) Interrupt() {
	_ = q.Change(0, unix.EVFILT_USER, 0, unix.NOTE_TRIGGER) // fails only after Close
}

// Wait returns the leading part of events that it has filled, which is empty after a signal or the
// timeout. A negative timeout means none.
func (q Kqueue) Wait(events []unix.Kevent_t, timeout time.Duration) ([]unix.Kevent_t, error) {
	var limit *unix.Timespec
	if timeout >= 0 {
		limit = new(unix.NsecToTimespec(timeout.Nanoseconds()))
	}
	n, err := unix.Kevent(int(q), nil, events, limit)
	if err != nil && !errors.Is(err, unix.EINTR) {
		return nil, fmt.Errorf("kevent: %w", err)
	}
	return events[:max(n, 0)], nil
}

// Close releases the queue.
func (q Kqueue) Close() error { return unix.Close(int(q)) }
