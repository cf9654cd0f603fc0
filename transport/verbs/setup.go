//go:build verbs

package verbs

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs/internal/flow"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

const (
	// setupPatience bounds the exchanges on the socket. A dial that waited for ever would keep TCP from
	// being tried, and an accepted one would keep its queue pair and its pinned buffers.
	setupPatience = 5 * time.Second
	// greetingPatience is well above the time in which a dead path gives an error by default.
	greetingPatience = 2 * time.Second
	// lastWordsPatience is how long a link that closes with a farewell waits for its last frames to leave.
	lastWordsPatience = 50 * time.Millisecond
)

// introduction is what each end tells the other on the authenticated socket.
type introduction struct {
	ibv.Endpoint
	Rail uint8
}

func openLink(conn setupConn) (*link, error) {
	if !conn.port.hold() {
		return nil, net.ErrClosed
	}
	l := &link{port: conn.port, socket: -1}
	err := l.allocate(conn)
	if err == nil {
		err = l.connect(conn)
	}
	if err != nil {
		l.Close(0)
		return nil, err
	}
	return l, nil
}

func (l *link) allocate(conn setupConn) (err error) {
	if l.socket, err = sys.Duplicate(conn); err != nil {
		return err
	}
	l.port.enrol(l)
	l.own.Bytes = make([]byte, ownSize)
	if l.own.Region, err = l.port.register(l.own.Bytes, ibv.LocalWrite); err != nil {
		return err
	}
	if l.seat, err = l.port.admit(); err != nil {
		return err
	}
	if l.queue, err = l.port.newQueuePair(l.completions.CompletionQueue); err != nil {
		return err
	}
	l.large = l.hub.pool.lend(l.seat)
	for i := range flow.Receives {
		l.awaitMessage(i)
	}
	return l.err
}

// connect ends with a greeting each way over the queue pair: the socket may have taken another network.
func (l *link) connect(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(setupPatience)); err != nil {
		return err
	}
	own, err := l.port.endpoint(l.queue)
	if err != nil {
		return err
	}
	peer, err := exchange(conn, introduction{own, uint8(l.port.index)})
	if err != nil {
		return err
	}
	l.peerRail = int(peer.Rail)
	if err := l.queue.Connect(own, peer.Endpoint); err != nil {
		return err
	}
	// Neither sends before the other can receive.
	if _, err := exchange(conn, true); err != nil {
		return err
	}
	l.sendNote()
	if !l.await(greetingPatience, func() bool { return l.greeted && l.notes == 0 }) {
		l.fail(errors.New("no greeting came over the queue pair"))
	}
	return l.err
}

func exchange[T introduction | bool](conn net.Conn, own T) (theirs T, err error) {
	if err = binary.Write(conn, le, own); err == nil {
		err = binary.Read(conn, le, &theirs)
	}
	return theirs, err
}

// await takes completions until done is true, and gives up if the link fails or the patience runs out.
func (l *link) await(patience time.Duration, done func() bool) bool {
	const pause = 20 * time.Microsecond
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		late := time.Now().After(deadline)
		l.reap()
		if done() || l.err != nil || late {
			return done()
		}
	}
}

// interrupt fails the link from another goroutine.
func (l *link) interrupt(cause error) {
	l.interrupted.CompareAndSwap(nil, &cause)
	l.wake()
}

// wake makes the socket readable, which tells the peer nothing.
func (l *link) wake() { _ = unix.Shutdown(l.socket, unix.SHUT_RD) } // fails only if it has been reset, and so is readable

// onSocket handles the end of the link, which is all that the socket ever says.
func (l *link) onSocket() {
	var word [1]byte
	n, _, err := unix.Recvfrom(l.socket, word[:], unix.MSG_DONTWAIT)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return
	}
	l.watcher.Unwatch(l.socket)
	// What the peer sent before it closed still counts.
	l.reap()
	if cause := l.interrupted.Load(); cause != nil {
		l.fail(*cause)
	}
	l.fail(errors.Join(io.EOF, err))
	if n > 0 {
		l.err = transport.Farewell(word[0])
	}
	l.sink.Ready()
}

// fail ends all access to this process's memory through the link. Poll reports it, after what has arrived.
func (l *link) fail(err error) {
	if l.err != nil {
		return
	}
	l.err = err
	if l.queue != nil {
		l.port.check(l.queue.Close())
		l.markDue()
	}
	l.dropAccesses(len(l.accesses))
	l.wake()
}

// Seal needs nothing of the peer: without its queue pair, nothing that it posts reaches this process.
func (l *link) Seal(farewell transport.Farewell) bool {
	if farewell != 0 {
		l.await(lastWordsPatience, l.Flush)
	}
	l.fail(transport.ErrSealed)
	return true
}

func (l *link) AwaitSealed(time.Duration) {}

func (l *link) Close(farewell transport.Farewell) {
	l.Seal(farewell)
	l.port.dismiss(l)
	if l.watcher != nil {
		l.watcher.Unwatch(l.socket)
	}
	if farewell != 0 {
		_ = unix.Send(l.socket, []byte{byte(farewell)}, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) // the peer may have gone
	}
	_ = unix.Close(l.socket) // the descriptor is gone either way
	if l.seat != nil {
		l.Leave()
		l.dropOutbound()
		l.hub.pool.takeBack(l.seat)
		l.port.vacate(l.seat)
	}
	if l.own.Region != nil {
		l.port.check(l.own.Region.Close())
	}
	l.port.release()
	*l = link{socket: -1, err: net.ErrClosed, reported: true}
}
