package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls bypass the Go scheduler, whose monitor thread they would otherwise wake.

// Abstract is the address of a Unix socket in the abstract namespace.
type Abstract struct {
	raw  unix.RawSockaddrUnix
	size uintptr
}

// AbstractOf takes a name that begins with "@", and cuts one that is too long.
func AbstractOf(name string) *Abstract {
	a := &Abstract{raw: unix.RawSockaddrUnix{Family: unix.AF_UNIX}}
	path := unsafe.Slice((*byte)(unsafe.Pointer(&a.raw.Path[0])), len(a.raw.Path))
	a.size, path[0] = unsafe.Offsetof(a.raw.Path)+uintptr(copy(path, name)), 0
	return a
}

// Knock sends an empty datagram, without waiting.
func Knock(fd int, to *Abstract) error {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), 0, 0, unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&to.raw)), to.size)
	_, err := result(n, errno)
	return err
}

// KnockAfresh is Knock from a new socket, to which no unread datagram is charged.
func KnockAfresh(to *Abstract) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = Knock(fd, to)
	_, _ = unix.RawSyscallNoError(unix.SYS_CLOSE, uintptr(fd), 0, 0)
	return err
}
