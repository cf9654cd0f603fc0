package sys

import (
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// KillAfter has the kernel send SIGKILL to this process after a delay, whatever its threads are doing then.
func KillAfter(delay time.Duration) error {
	event := struct { // a sigevent of the kind SIGEV_SIGNAL, which is zero
		_      uint64
		signal int32
		_      [13]int32
	}{signal: int32(unix.SIGKILL)}
	var timer int32
	_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer)))
	if errno == 0 {
		when := unix.ItimerSpec{Value: unix.NsecToTimespec(max(1, delay.Nanoseconds()))} // zero would disarm it
		_, _, errno = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
	}
	if errno != 0 {
		return fmt.Errorf("setting a timer: %w", errno)
	}
	return nil
}
