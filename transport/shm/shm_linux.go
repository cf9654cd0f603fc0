package shm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/bits"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/accept"
)

const (
	name = "shm"
	// A data ring is a power of two that holds two of the largest frames wherever it wraps.
	smallRing, largeRing = 4 * wire.MaxPayload, 8 * wire.MaxPayload
	largeRingRanks       = 16
)

type shm struct {
	cfg       Config
	listener  net.Listener
	accepting sync.Once
	loops     accept.Loops
	promoter  promoter
}

// New returns the transport, with a Unix socket in the abstract namespace to set links up.
func New(cfg Config) (transport.Transport, error) {
	// A host that can make no segment says so now, and not at the first link.
	segment, err := alloc.CreateSegment(controlSize)
	if err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	sys.CloseAll(segment)
	listener, err := net.Listen("unix", "@muster-"+rand.Text())
	if err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	return &shm{cfg: cfg, listener: listener}, nil
}

func (t *shm) Name() string         { return name }
func (t *shm) Rail(net.Conn) string { return name }
func (t *shm) Card() []byte         { return []byte(t.listener.Addr().String()) }

func (t *shm) Routes(card []byte, sameHost bool) ([]transport.Route, error) {
	if !sameHost {
		return nil, nil
	}
	dial := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", string(card))
	}
	return []transport.Route{{Rail: name, Addresses: []func(context.Context) (net.Conn, error){dial}}}, nil
}

func (t *shm) Listen(_ bool, accepted func(net.Conn)) error {
	t.accepting.Do(func() { t.loops.Start(t.listener, accepted) })
	return nil
}

func (t *shm) Close() error {
	err := t.listener.Close()
	t.loops.Wait()
	t.promoter.moves.Wait()
	return err
}

// Open takes three messages: the dialer's segment, bells and pidfd; the acceptor's pidfd; and the
// dialer's word that it is ready. Nothing that a lossless link accepts may be lost, so neither end
// has the link before the other can no longer fail to.
func (t *shm) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("shm: not a Unix socket")
	}
	var own []int
	if fd, err := unix.PidfdOpen(os.Getpid(), 0); err == nil {
		own = append(own, fd)
		defer sys.CloseAll(fd)
	}
	l := &link{bell: -1, peerBell: -1, peer: process{fd: -1, mapped: map[uint64][]byte{}}, memory: t.cfg.Memory, promoter: &t.promoter}
	open := l.join
	if dialed {
		open = func(socket *net.UnixConn, own []int) error { return l.offer(socket, own, t.ringSize()) }
	}
	if err := open(socket, own); err != nil {
		l.release()
		return nil, fmt.Errorf("shm: %w", err)
	}
	l.peer.pid = peerPID(socket)
	l.peer.killable = l.peer.fd >= 0 && l.peer.pid != 0 && l.peer.pid != os.Getpid() &&
		unix.PidfdSendSignal(l.peer.fd, 0, nil, 0) == nil
	return l, nil
}

func (t *shm) ringSize() int {
	if t.cfg.JobSize > largeRingRanks {
		return smallRing
	}
	return largeRing
}

func (l *link) offer(socket *net.UnixConn, own []int, ringSize int) error {
	segment, err := alloc.CreateSegment(fixedSize + 2*ringSize)
	if err != nil {
		return err
	}
	defer sys.CloseAll(segment)
	for _, bell := range []*int{&l.bell, &l.peerBell} {
		if *bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
			return fmt.Errorf("eventfd: %w", err)
		}
	}
	if err := sendFiles(socket, append([]int{segment, l.peerBell, l.bell}, own...)); err != nil {
		return err
	}
	if err := l.attach(segment, 0); err != nil {
		return err
	}
	files, err := receiveFiles(socket, 0)
	if err != nil {
		return err
	}
	l.peer.fd = files[0]
	return sendFiles(socket, nil)
}

func (l *link) join(socket *net.UnixConn, own []int) error {
	files, err := receiveFiles(socket, 3)
	if err != nil {
		return err
	}
	defer sys.CloseAll(files[0])
	l.bell, l.peerBell, l.peer.fd = files[1], files[2], files[3]
	if err := l.attach(files[0], 1); err != nil {
		return err
	}
	if err := sendFiles(socket, own); err != nil {
		return err
	}
	_, err = socket.Read(make([]byte, 1))
	return err
}

func (l *link) attach(segment, side int) (err error) {
	if l.segment, _, err = alloc.MapSegment(segment); err != nil {
		return err
	}
	if rings := len(l.segment) - fixedSize; rings < 2*smallRing || bits.OnesCount(uint(rings)) != 1 {
		return fmt.Errorf("a segment of %d bytes holds no rings", len(l.segment))
	}
	l.mine, l.theirs = endOf(l.segment, side), endOf(l.segment, 1-side)
	return nil
}

func sendFiles(socket *net.UnixConn, fds []int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := socket.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

// receiveFiles returns n descriptors and then a pidfd, which is -1 where the kernel has none.
func receiveFiles(socket *net.UnixConn, n int) ([]int, error) {
	rights := make([]byte, unix.CmsgSpace(4*(n+1)))
	_, length, flags, _, err := socket.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	var fds []int
	if messages, err := unix.ParseSocketControlMessage(rights[:length]); err == nil && len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0]) // an error leaves too few
	}
	if flags&unix.MSG_CTRUNC != 0 || len(fds) < n || len(fds) > n+1 {
		sys.CloseAll(fds...)
		return nil, errors.New("descriptors were lost on the way; is the limit on open files reached?")
	}
	return append(fds, -1)[:n+1], nil
}

// peerPID returns the peer's pid as our namespace numbers it, or 0.
func peerPID(socket *net.UnixConn) (pid int) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // an error leaves 0
		if credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(credentials.Pid)
		}
	})
	return pid
}
