package sys

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Unmap undoes a mapping.
func Unmap(memory []byte) {
	_ = unix.Munmap(memory) // fails only for what is not a mapping
}

// CloseAll closes the descriptors that are not negative.
func CloseAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd) // nothing is buffered, and the descriptor is gone either way
		}
	}
}

// Duplicate returns a second descriptor of a socket, which Go's netpoller does not know of, or else -1.
func Duplicate(socket syscall.Conn) (int, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return -1, err
	}
	fd := -1
	var dupErr error
	err = raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(err, dupErr)
}
