package transport

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func openWakeups() (reader, writer int, err error) {
	// No child may be started between the making of the descriptors and their marking.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return -1, -1, err
	}
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return ends[0], ends[1], nil
}
