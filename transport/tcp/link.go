package tcp

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
)

// Everything on the stream starts with a 32-bit prefix: a mark in the low byte, then a length. A mark
// up to wire.MaxHead is a frame's head length, and the length is that of its payload.
const (
	prefixSize = 4
	// chunkMark is followed by the chunk's id and offset, and then its data.
	chunkMark      = 0xff
	chunkStartSize = prefixSize + 16
	// farewellMark has the farewell in place of a length.
	farewellMark = 0xfe
)

const (
	maxChunk = 1 << 20
	// backlog is how much is gathered for one write, and how much may wait for a full socket. It is the most
	// that the kernel passes down its stack at once.
	backlog = 64 << 10
	// pacedWrite is the most that one call gives a socket whose congestion control may pace it. The socket is locked
	// during the call, so acknowledgements wait. BBR takes a long call's packets for a measure of the path, with
	// that delay in it, and has been seen to slow a link a hundredfold.
	pacedWrite = 120 << 10
	// gatherFrom is the payload size from which a second vector is cheaper than a copy.
	gatherFrom = 8 << 10
)

var le = binary.LittleEndian

// link is a non-blocking socket that Go's netpoller does not know of.
type link struct {
	fd      int
	unpaced bool
	watcher transport.Watcher
	sink    transport.Sink
	ready   func()

	out     []byte // out[sent:] goes first, then held
	sent    int
	held    []byte // the rest of a chunk, in the caller's memory
	heldID  uint64
	blocked bool // the socket was full at the last write
	// watched is set from a full socket until the sink has been told of room, whoever found it first.
	watched bool

	input
}

func (l *link) Traits() transport.Traits { return transport.Traits{Cost: cost.TCP(), Chunk: maxChunk} }

func (l *link) Start(watcher transport.Watcher, sink transport.Sink) error {
	l.watcher, l.sink, l.ready = watcher, sink, l.onEvent
	l.in = make([]byte, 0, smallInput)
	return watcher.Watch(l.fd, poll.Readable, l.ready)
}

func prefix(mark, length int) uint32 { return uint32(mark) | uint32(length)<<8 }

func appendChunkStart(b []byte, id uint64, offset, length int) []byte {
	return le.AppendUint64(le.AppendUint64(le.AppendUint32(b, prefix(chunkMark, length)), id), uint64(offset))
}

func (l *link) Send(head, payload []byte) bool {
	if l.held != nil || len(l.out) >= backlog {
		// This frame follows, so the kernel need not send a short segment.
		l.held = l.write(l.held, true)
		if l.blocked {
			return false
		}
	}
	l.out = append(le.AppendUint32(l.out, prefix(len(head), len(payload))), head...)
	// A full frame is usually a fragment, and had better share a write with the next.
	if len(payload) >= gatherFrom && len(payload) < wire.MaxPayload && !l.blocked {
		payload = l.write(payload, false)
	}
	l.out = append(l.out, payload...)
	return true
}

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	if (l.held != nil || l.blocked) && !l.Flush() {
		return 0
	}
	data = data[:min(len(data), maxChunk)]
	l.out = appendChunkStart(l.out, id, offset, len(data))
	l.held, l.heldID = l.write(data, false), id
	return len(data)
}

func (l *link) Release(id uint64) {
	if l.held != nil && l.heldID == id {
		l.out, l.held = append(l.out, l.held...), nil
	}
}

func (l *link) Flush() bool {
	if len(l.out) > 0 || l.held != nil {
		l.held = l.write(l.held, false)
	}
	return !l.blocked
}

// write offers the socket what is waiting and then extra, and returns what is left of extra. more
// promises that another write follows.
func (l *link) write(extra []byte, more bool) []byte {
	waiting := l.out[l.sent:]
	n, err := l.send(waiting, extra, more)
	if err != nil && !retryable(err) {
		l.abandon()
	}
	l.sent += min(n, len(waiting))
	extra = extra[max(0, n-len(waiting)):]
	if l.sent == len(l.out) {
		if cap(l.out) > 3*backlog {
			l.out = nil
		}
		l.out, l.sent = l.out[:0], 0
	}
	if len(extra) == 0 {
		extra = nil
	}
	l.blocked = len(l.out) > 0 || extra != nil
	if l.blocked && !l.watched {
		l.watchForRoom(true)
	}
	return extra
}

// send is sys.Send, in pieces unless the socket is unpaced.
func (l *link) send(first, second []byte, more bool) (sent int, err error) {
	for !l.unpaced && len(first)+len(second) > pacedWrite {
		split := min(len(first), pacedWrite)
		n, err := sys.Send(l.fd, first[:split], second[:pacedWrite-split], false)
		sent += n
		if n < pacedWrite {
			return sent, err
		}
		first, second = first[split:], second[pacedWrite-split:]
	}
	n, err := sys.Send(l.fd, first, second, more)
	return sent + n, err
}

// abandon makes sure that reading ends too. Poll reports the break, after what has already arrived.
func (l *link) abandon() { _ = unix.Shutdown(l.fd, unix.SHUT_RDWR) }

func retryable(err error) bool { return err == unix.EAGAIN || err == unix.EINTR } //nolint:errorlint // a bare errno

func (l *link) onEvent() {
	if l.watched && !l.blocked {
		l.watchForRoom(false)
	}
	l.sink.Ready()
}

func (l *link) watchForRoom(watched bool) {
	if l.watcher == nil {
		return
	}
	l.watched = watched
	interest := poll.Readable
	if watched {
		interest = poll.ReadableOrWritable
	}
	if l.watcher.Watch(l.fd, interest, l.ready) != nil {
		l.abandon()
	}
}

func (l *link) Close(farewell transport.Farewell) {
	if l.watcher != nil {
		l.watcher.Unwatch(l.fd)
		l.watcher = nil
	}
	if farewell != 0 {
		l.Release(l.heldID)
		l.out = le.AppendUint32(l.out, prefix(farewellMark, int(farewell)))
		l.Flush()
		l.discardInput()
	}
	_ = unix.Close(l.fd) // the descriptor is gone either way
	*l = link{fd: -1, input: input{broken: true}}
}

// discardInput keeps a close from resetting the connection, which would lose what was just written.
func (l *link) discardInput() {
	scrap := make([]byte, smallInput) // there is seldom more, and fresh memory is slow
	if n, _ := sys.Receive(l.fd, scrap); n == len(scrap) {
		_, _ = sys.Receive(l.fd, make([]byte, largeInput))
	}
}
