package tcp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
)

const (
	// secureChunk is small because a chunk is encrypted at once, and then waits in the link's memory.
	secureChunk = 64 << 10
	// readsPerPoll keeps a fast sender from holding the engine.
	readsPerPoll = 8
)

// secureConn is a TLS connection that has not become a link yet.
type secureConn struct {
	*tls.Conn
	carrier *carrier
}

// Close says nothing to the peer, since a link may be carrying the session on.
func (c *secureConn) Close() error { return c.carrier.Close() }

func (c *secureConn) open() (transport.Link, error) {
	if err := c.Handshake(); err != nil {
		return nil, fmt.Errorf("tcp: %w", err)
	}
	fd, err := duplicate(c.carrier.Conn)
	if err != nil {
		return nil, err
	}
	l := &secureLink{link: link{fd: fd}, session: c.Conn}
	c.carrier.link = l
	return l, nil
}

// carrier lies beneath a TLS session: first a connection that blocks, and then a link that never does.
type carrier struct {
	net.Conn
	link *secureLink
}

func (c *carrier) Write(records []byte) (int, error) {
	if c.link == nil {
		return c.Conn.Write(records)
	}
	c.link.out = append(c.link.out, records...)
	return len(records), nil
}

// Read gives EAGAIN for an empty socket. That is a temporary net.Error, after which crypto/tls keeps
// the part of a record that it has, and can be called again.
func (c *carrier) Read(space []byte) (int, error) {
	l := c.link
	if l == nil {
		return c.Conn.Read(space)
	}
	if l.reads == 0 {
		return 0, unix.EAGAIN
	}
	n, err := sys.Receive(l.fd, space)
	l.reads--
	if n < len(space) {
		l.reads = 0
	}
	switch {
	case err != nil && retryable(err):
		return 0, unix.EAGAIN
	case n == 0:
		return 0, errors.Join(io.EOF, err)
	}
	return n, nil
}

// secureLink is a link whose output holds TLS records, and whose input holds what they decrypt to.
// It is a type of its own so that a plain link pays nothing for it.
type secureLink struct {
	link
	session *tls.Conn
	plain   []byte // gathered for the next record
	reads   int    // how many more this Poll may make
}

func (l *secureLink) Traits() transport.Traits {
	rail := cost.TCP()
	rail.Copy.Bandwidth /= 4
	return transport.Traits{Cost: rail, Chunk: secureChunk}
}

func (l *secureLink) Start(watcher transport.Watcher, sink transport.Sink) error {
	if err := l.link.Start(watcher, sink); err != nil {
		return err
	}
	// The handshake may have read frames too, of which the socket will not tell. This brings a first Poll.
	l.watchForRoom(true)
	return nil
}

func (l *secureLink) Send(head, payload []byte) bool {
	if len(l.out)+len(l.plain) >= backlog && !l.Flush() {
		return false
	}
	l.plain = append(append(le.AppendUint32(l.plain, prefix(len(head), len(payload))), head...), payload...)
	return true
}

func (l *secureLink) SendChunk(id uint64, offset int, data []byte) int {
	if l.blocked && !l.Flush() {
		return 0
	}
	data = data[:min(len(data), secureChunk)]
	l.plain = appendChunkStart(l.plain, id, offset, len(data))
	l.encrypt(l.plain)
	l.encrypt(data)
	l.plain = l.plain[:0]
	l.link.Flush()
	return len(data)
}

func (l *secureLink) Flush() bool {
	l.encrypt(l.plain)
	l.plain = l.plain[:0]
	return l.link.Flush()
}

func (l *secureLink) encrypt(data []byte) {
	if len(data) == 0 {
		return
	}
	if _, err := l.session.Write(data); err != nil {
		l.abandon()
	}
}

// Poll leaves no whole record in the session, where no event would announce it.
func (l *secureLink) Poll() (progressed bool) {
	for l.reads = readsPerPoll; !l.broken; progressed = true {
		space, inPlace := l.space()
		n, err := l.session.Read(space)
		switch {
		case n == 0 && retryable(err):
			l.returnInput()
			return progressed
		case n == 0:
			l.fail(err)
		default:
			l.filled(space[:n], inPlace)
		}
	}
	return progressed
}

func (l *secureLink) Close(farewell transport.Farewell) {
	if farewell != 0 {
		l.plain = le.AppendUint32(l.plain, prefix(farewellMark, int(farewell)))
		l.Flush()
		l.discardInput()
	}
	l.link.Close(0)
}
