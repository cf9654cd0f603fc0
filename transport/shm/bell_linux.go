package shm

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// bell is a datagram socket on which all the peers of compact links wake this process, and from which it wakes them.
// They ring it by name, and so need no descriptor for it. A ring says nothing, so a stranger's only costs a poll.
type bell struct {
	fd int

	mu     sync.Mutex // for the rings that are tried again
	closed bool
}

// bellSuffix makes the name of a transport's bell of that of its listener.
const bellSuffix = "-bell"

func bellOf(address string) *sys.Abstract { return sys.AbstractOf(address + bellSuffix) }

func newBell(address string) (*bell, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		if err = unix.Bind(fd, &unix.SockaddrUnix{Name: address + bellSuffix}); err != nil {
			sys.CloseAll(fd)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("making a bell: %w", err)
	}
	return &bell{fd: fd}, nil
}

// ring wakes a peer. If this process is short of descriptors or memory, it keeps trying until the bell is closed.
func (b *bell) ring(peer *sys.Abstract) {
	const pause = 5 * time.Millisecond
	err := sys.Knock(b.fd, peer)
	if errors.Is(err, unix.EAGAIN) {
		// Either the peer's queue is full, which will wake it, or this socket is charged with all the rings that
		// other peers have not read. Frozen peers must not silence it, so a new socket decides.
		err = sys.KnockAfresh(peer)
	}
	if err == nil || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ECONNREFUSED) {
		return
	}
	time.AfterFunc(pause, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !b.closed {
			b.ring(peer)
		}
	})
}

// drain reads some rings. The watcher calls again if more are left.
func (b *bell) drain() {
	const most = 64
	var ring [1]byte
	for range most {
		if _, err := sys.Receive(b.fd, ring[:]); err != nil {
			return
		}
	}
}

func (b *bell) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	sys.CloseAll(b.fd)
}
