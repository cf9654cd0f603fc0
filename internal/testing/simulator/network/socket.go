package network

import (
	"bytes"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// socket is one end of a connection. It carries a handshake, and then a link.
type socket struct {
	owner   *sched.Process
	peer    *socket
	path    *path
	handles int // the conn and the link

	flying   fifo.Queue[*packet] // to the peer
	carrying *sched.Event        // the arrival of the first of those
	inbox
	wasReset bool
	linked   bool // its handshake has succeeded

	memory *memoryEnd
	device *verbsLink
}

func connect(dialer, acceptor *sched.Process, p *path) (near, far *socket) {
	near, far = &socket{owner: dialer, path: p, handles: 1}, &socket{owner: acceptor, path: p, handles: 1}
	near.peer, far.peer = far, near
	network.forgetClosed()
	network.sockets = append(network.sockets, near, far)
	dialer.AtExit(near.exit)
	acceptor.AtExit(far.exit)
	return near, far
}

func (s *socket) send(p *packet) {
	if s.wasReset {
		return
	}
	p.due = sched.Elapsed() + s.path.delay()
	s.peer.reserve(p)
	s.flying.Push(p)
	s.transmitIn(0)
}

func (s *socket) transmitIn(pause time.Duration) {
	if s.carrying != nil || s.flying.Len() == 0 {
		return
	}
	first := *s.flying.Front()
	pause = max(pause, first.due-sched.Elapsed()) + s.path.perKiB*time.Duration(len(first.data)>>10)
	s.carrying = sched.Schedule(pause, func() {
		if s.carrying = nil; s.path.works() && s.flying.Len() > 0 {
			s.peer.arrived.Push(s.flying.Pop())
			s.peer.owner.Stir()
			s.transmitIn(0)
		}
	})
}

// reset loses what this end has in flight. The two ends hear of it at different times.
func (s *socket) reset() {
	if !s.wasReset {
		s.wasReset, s.flying = true, fifo.Queue[*packet]{}
		sched.Schedule(s.path.delay(), func() {
			s.arrived.Push(&packet{kind: hangUp, err: syscall.ECONNRESET})
			s.owner.Stir()
		})
	}
}

func (s *socket) release() {
	if s.handles--; s.handles == 0 {
		s.send(&packet{kind: hangUp, err: io.EOF})
	}
}

// exit closes the socket of a process that has gone. Its last messages may not have left the process.
func (s *socket) exit() {
	if s.handles == 0 {
		return
	}
	if s.path.rail != unixRail && sched.OneIn(2) {
		s.flying = fifo.Queue[*packet]{}
	}
	s.handles = 1
	s.release()
}

// conn is a socket as a net.Conn.
type conn struct {
	net.Conn
	*socket
	closed, overdue bool
	deadline        *sched.Event
}

func (c *conn) Read(b []byte) (int, error) {
	sched.Block(func() bool { return c.closed || c.overdue || c.arrived.Len() > 0 })
	if err := c.usable(); err != nil {
		return 0, err
	}
	first := *c.arrived.Front()
	if first.kind == hangUp {
		return 0, first.err
	}
	n := copy(b, first.data)
	if first.data = first.data[n:]; len(first.data) == 0 {
		c.take()
	}
	return n, nil
}

func (c *conn) Write(b []byte) (int, error) {
	sched.Preempt()
	if err := c.usable(); err != nil {
		return 0, err
	}
	network.Traffic.Bytes += len(b)
	c.send(&packet{kind: greeting, data: bytes.Clone(b)})
	return len(b), nil
}

func (c *conn) usable() error {
	switch {
	case c.closed:
		return net.ErrClosed
	case c.overdue:
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *conn) Close() error {
	if !c.closed {
		c.closed = true
		c.deadline.Cancel()
		c.release()
	}
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	c.deadline.Cancel()
	if c.overdue = false; !t.IsZero() {
		c.deadline = sched.Schedule(sched.Until(t), func() {
			c.overdue = true
			c.owner.Stir()
		})
	}
	return c.usable()
}

func (c *conn) LocalAddr() net.Addr  { return &net.TCPAddr{Port: c.owner.PID} }
func (c *conn) RemoteAddr() net.Addr { return &net.TCPAddr{Port: c.peer.owner.PID} }
