package btl

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// alarm signals a descriptor after a delay.
type alarm struct{ fd int }

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("timerfd: %w", err)
	}
	return &alarm{fd}, nil
}

func (a *alarm) ringIn(d time.Duration) {
	// Zero would disarm it.
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(max(1, d.Nanoseconds()))}
	_ = unix.TimerfdSettime(a.fd, 0, &when, nil) // cannot fail for an open timer and a valid time
}

func (a *alarm) close() {
	_ = unix.Close(a.fd) // the descriptor is gone either way
}
