package shm

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
)

const (
	// fullRanks is the size of the largest job whose links have full rings and bells of their own.
	fullRanks = 16
	// fullLinks is more than such a job needs, even if all its dials cross. One that grows makes the rest compact.
	fullLinks = 2 * fullRanks
)

// The first byte of each message that opens a link.
const (
	offerFull byte = iota
	offerCompact
	agreed
)

// Open takes three messages: the dialer's segment, bells and pidfd; the acceptor's pidfd; and the
// dialer's word that it is ready. Nothing that a lossless link accepts may be lost, so neither end
// has the link before the other can no longer fail to. For a compact link the dialer's address
// takes the place of the bells.
func (t *shm) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("shm: not a Unix socket")
	}
	links, ok := t.hold()
	if !ok {
		return nil, fmt.Errorf("shm: %w", net.ErrClosed)
	}
	l := &link{
		bell: -1, peerBell: -1, peer: process{fd: -1, mapped: map[uint64][]byte{}},
		owner: t, memory: t.cfg.Memory, promoter: &t.promoter,
	}
	var err error
	if dialed {
		err = l.offer(socket, t.cfg.JobSize > fullRanks || links > fullLinks)
	} else {
		err = l.join(socket)
	}
	if err != nil {
		l.release()
		return nil, fmt.Errorf("shm: %w", err)
	}
	l.peer.pid = peerPID(socket)
	l.peer.killable = l.peer.fd >= 0 && l.peer.pid != 0 && l.peer.pid != os.Getpid() &&
		unix.PidfdSendSignal(l.peer.fd, 0, nil, 0) == nil
	return l, nil
}

func (l *link) offer(socket *net.UnixConn, isCompact bool) error {
	send := l.offerFull
	if isCompact {
		send = l.offerCompact
	}
	if err := send(socket); err != nil {
		return err
	}
	_, files, err := receive(socket)
	if err != nil {
		return err
	}
	if files, err = withPidfd(files, 0); err != nil {
		return err
	}
	l.peer.fd = files[0]
	_, err = socket.Write([]byte{agreed})
	return err
}

func (l *link) offerFull(socket *net.UnixConn) error {
	segment, err := alloc.CreateTailed(fullRing.segmentSize(), 0)
	if err != nil {
		return err
	}
	defer sys.CloseAll(segment)
	for _, bell := range []*int{&l.bell, &l.peerBell} {
		if *bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
			return fmt.Errorf("eventfd: %w", err)
		}
	}
	if err := sendWithPidfd(socket, []byte{offerFull}, segment, l.peerBell, l.bell); err != nil {
		return err
	}
	return l.attach(segment, 0)
}

func (l *link) offerCompact(socket *net.UnixConn) error {
	l.compact = &compact{group: &l.owner.group, peerBell: bellOf(socket.RemoteAddr().String())}
	segment, err := alloc.CreateTailed(smallRing.segmentSize(), largeRing.pairSize())
	if err != nil {
		return err
	}
	defer sys.CloseAll(segment)
	if err := sendWithPidfd(socket, append([]byte{offerCompact}, l.owner.Card()...), segment); err != nil {
		return err
	}
	return l.attach(segment, 0)
}

func (l *link) join(socket *net.UnixConn) error {
	if err := l.takeOffer(socket); err != nil {
		return err
	}
	if err := sendWithPidfd(socket, []byte{agreed}); err != nil {
		return err
	}
	_, err := socket.Read(make([]byte, 1))
	return err
}

func (l *link) takeOffer(socket *net.UnixConn) error {
	offer, files, err := receive(socket)
	if err != nil {
		return err
	}
	bells := 2
	if offer[0] == offerCompact {
		bells = 0
	}
	if files, err = withPidfd(files, 1+bells); err != nil {
		return err
	}
	defer sys.CloseAll(files[0])
	l.peer.fd = files[1+bells]
	if bells > 0 {
		l.bell, l.peerBell = files[1], files[2]
	} else {
		l.compact = &compact{group: &l.owner.group, peerBell: bellOf(string(offer[1:])), side: 1}
	}
	return l.attach(files[0], 1)
}

func (l *link) attach(segment, side int) (err error) {
	rings, tail := fullRing, 0
	if l.compact != nil {
		rings, tail = smallRing, largeRing.pairSize()
	}
	if l.segment, err = alloc.MapTailed(segment, rings.segmentSize(), tail); err != nil {
		return err
	}
	l.mine, l.theirs = endOf(l.segment, rings, side), endOf(l.segment, rings, 1-side)
	return nil
}

// sendWithPidfd adds this process's pidfd to the descriptors, where the kernel has one.
func sendWithPidfd(socket *net.UnixConn, message []byte, fds ...int) error {
	if own, err := unix.PidfdOpen(os.Getpid(), 0); err == nil {
		defer sys.CloseAll(own)
		fds = append(fds, own)
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := socket.WriteMsgUnix(message, rights, nil)
	return err
}

var errDescriptors = errors.New("descriptors were lost on the way; is the limit on open files reached?")

// receive returns a message, which is not empty, and its descriptors. The kernel does not split one so short.
func receive(socket *net.UnixConn) (message []byte, fds []int, err error) {
	const mostFiles = 4
	message, rights := make([]byte, 1+len(unix.RawSockaddrUnix{}.Path)), make([]byte, unix.CmsgSpace(4*mostFiles))
	n, length, flags, _, err := socket.ReadMsgUnix(message, rights)
	if err != nil {
		return nil, nil, err
	}
	if messages, err := unix.ParseSocketControlMessage(rights[:length]); err == nil && len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0]) // an error leaves too few
	}
	if flags&unix.MSG_CTRUNC != 0 || n == 0 {
		sys.CloseAll(fds...)
		return nil, nil, errDescriptors
	}
	return message[:n], fds, nil
}

// withPidfd returns n descriptors and then a pidfd, which is -1 where the kernel has none. It closes any other number.
func withPidfd(fds []int, n int) ([]int, error) {
	if len(fds) < n || len(fds) > n+1 {
		sys.CloseAll(fds...)
		return nil, errDescriptors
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
