package sys

import (
	"encoding/binary"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func result(n uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// Yield offers the core to another thread.
func Yield() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// CallTime measures a system call that does nothing.
func CallTime() time.Duration {
	least := time.Second
	for range 8 {
		start := time.Now()
		_, _ = unix.RawSyscallNoError(unix.SYS_GETPPID, 0, 0, 0)
		least = min(least, time.Since(start))
	}
	return least
}

// EpollNow returns the number of events that are ready, without waiting.
func EpollNow(fd int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(fd),
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// Ring signals an eventfd.
func Ring(fd int) {
	one := uint64(1)
	_, _ = unix.RawSyscallNoError(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(&one)), 8)
}

// Readable reports whether fd is readable now, which for a pidfd means that its process has gone.
func Readable(fd int) bool {
	var now unix.Timespec
	request := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	for {
		n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&request)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
		if errno != unix.EINTR {
			return errno == 0 && n > 0
		}
	}
}

// Receive reads from a socket into a buffer that is not empty.
func Receive(fd int, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd),
		uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_DONTWAIT, 0, 0)
	return result(n, errno)
}

// Send writes first and then second to a socket. At least one of them is not empty. With more, the kernel may
// keep the end back for the next call.
func Send(fd int, first, second []byte, more bool) (int, error) {
	flags := uintptr(unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL)
	if more {
		flags |= unix.MSG_MORE
	}
	if len(first) == 0 {
		first, second = second, nil
	}
	if len(second) == 0 {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
			uintptr(unsafe.Pointer(&first[0])), uintptr(len(first)), flags, 0, 0)
		return result(n, errno)
	}
	vector := [2]unix.Iovec{{Base: &first[0]}, {Base: &second[0]}}
	vector[0].SetLen(len(first))
	vector[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &vector[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	return result(n, errno)
}

// SendTo sends a datagram that is not empty.
func SendTo(fd int, p []byte, to netip.AddrPort) (int, error) {
	var port uint16
	binary.BigEndian.PutUint16((*[2]byte)(unsafe.Pointer(&port))[:], to.Port())
	address, size := unsafe.Pointer(&unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: port, Addr: to.Addr().As16()}), unix.SizeofSockaddrInet6
	if to.Addr().Is4() {
		address, size = unsafe.Pointer(&unix.RawSockaddrInet4{Family: unix.AF_INET, Port: port, Addr: to.Addr().As4()}), unix.SizeofSockaddrInet4
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
		uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_DONTWAIT, uintptr(address), uintptr(size))
	return result(n, errno)
}

// ReadProcess fills local from an address in another process.
func ReadProcess(pid int, local []byte, address uint64) (int, error) {
	return crossCopy(unix.SYS_PROCESS_VM_READV, pid, local, address)
}

// WriteProcess copies local to an address in another process.
func WriteProcess(pid int, local []byte, address uint64) (int, error) {
	return crossCopy(unix.SYS_PROCESS_VM_WRITEV, pid, local, address)
}

func crossCopy(call uintptr, pid int, local []byte, address uint64) (int, error) {
	near := unix.Iovec{Base: &local[0]}
	near.SetLen(len(local))
	far := unix.RemoteIovec{Base: uintptr(address), Len: len(local)}
	n, _, errno := unix.RawSyscall6(call, uintptr(pid),
		uintptr(unsafe.Pointer(&near)), 1, uintptr(unsafe.Pointer(&far)), 1, 0)
	return result(n, errno)
}
