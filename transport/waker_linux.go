package transport

import "golang.org/x/sys/unix"

func openWakeups() (reader, writer int, err error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	return fd, fd, err
}
