package sys

import (
	"net/netip"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Yield offers the core to another goroutine. Without cgo, sched_yield is out of reach.
func Yield() { runtime.Gosched() }

// CallTime measures a system call that does nothing.
func CallTime() time.Duration {
	least := time.Second
	for range 8 {
		start := time.Now()
		unix.Getppid()
		least = min(least, time.Since(start))
	}
	return least
}

func result(n int, err error) (int, error) {
	if err == unix.ENOBUFS { //nolint:errorlint // a bare errno
		err = unix.EAGAIN // the kernel is short of buffers for the moment
	}
	return max(n, 0), err
}

// Receive reads from a non-blocking socket into a buffer that is not empty.
func Receive(fd int, p []byte) (int, error) { return result(unix.Read(fd, p)) }

// Send writes first and then second to a non-blocking socket. At least one of them is not empty.
func Send(fd int, first, second []byte, _ bool) (int, error) {
	return result(unix.SendmsgBuffers(fd, [][]byte{first, second}, nil, nil, unix.MSG_NOSIGNAL))
}

// SendTo sends a datagram from a non-blocking socket.
func SendTo(fd int, p []byte, to netip.AddrPort) (int, error) {
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		address = &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	return result(unix.SendmsgN(fd, p, nil, address, 0))
}
