package unixsock

import (
	"bufio"
	"net"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/transport"
)

const (
	// queueLength bounds the records that wait in each direction.
	queueLength = 16
	// linger is how long a closed link goes on trying to write its farewell.
	linger = time.Second
)

// link may never block, so two goroutines do its reading and writing. They may not call the sink
// either: they use the waker, and Muster then calls Poll.
type link struct {
	conn  net.Conn
	sink  transport.Sink
	waker *transport.Waker

	outbox    chan []byte
	unwritten atomic.Int32 // records in the outbox, or being written
	// wantsReady is set when a call has found the writer behind, and Muster waits to hear that it has moved on.
	wantsReady atomic.Bool

	inbox   chan record
	readErr error // why the inbox was closed
	broken  bool  // the sink has been told of that
	closed  chan struct{}
}

func newLink(conn net.Conn) *link {
	l := &link{
		conn:   conn,
		outbox: make(chan []byte, queueLength+1), // with a place for the farewell
		inbox:  make(chan record, queueLength), closed: make(chan struct{}),
	}
	go l.writeAll()
	return l
}

func (l *link) Traits() transport.Traits {
	return transport.Traits{
		Cost:  transport.Cost{Latency: 20 * time.Microsecond, Distant: true, Copy: transport.Speed{Bandwidth: 1e9}},
		Chunk: maxChunk,
	}
}

func (l *link) Start(watcher transport.Watcher, sink transport.Sink) (err error) {
	l.sink = sink
	if l.waker, err = transport.NewWaker(watcher, sink.Ready); err == nil {
		go l.readAll()
	}
	return err
}

// caughtUp reports whether at most limit records are unwritten. If not, Sink.Ready follows.
func (l *link) caughtUp(limit int32) bool {
	if l.unwritten.Load() <= limit {
		return true
	}
	// Look again, as the writer may have finished just before it could see the flag.
	l.wantsReady.Store(true)
	return l.unwritten.Load() <= limit
}

func (l *link) post(h header, head, data []byte) bool {
	if !l.caughtUp(queueLength - 1) {
		return false
	}
	l.unwritten.Add(1)
	l.outbox <- encode(h, head, data)
	return true
}

func (l *link) Send(head, payload []byte) bool { return l.post(header{Kind: frameKind}, head, payload) }

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	data = data[:min(len(data), maxChunk)]
	if !l.post(header{Kind: chunkKind, ID: id, Offset: uint64(offset)}, nil, data) {
		return 0
	}
	return len(data)
}

// Release has nothing to do, as SendChunk copies.
func (l *link) Release(uint64) {}

func (l *link) Flush() bool { return l.caughtUp(0) }

func (l *link) writeAll() {
	for encoded := range l.outbox {
		// A write fails once the peer has closed. The reader reports that, after what the peer did send.
		_, _ = l.conn.Write(encoded)
		l.unwritten.Add(-1)
		if l.wantsReady.Swap(false) {
			l.waker.Wake()
		}
	}
	_ = l.conn.Close() // which ends the reader too
}

func (l *link) readAll() {
	defer l.waker.Wake()
	defer close(l.inbox)
	for stream := bufio.NewReader(l.conn); ; {
		var r record
		if r, l.readErr = readRecord(stream); l.readErr != nil {
			return
		}
		select {
		case l.inbox <- r:
			l.waker.Wake()
		case <-l.closed:
			return
		}
	}
}

// Poll delivers no more than a full inbox and its end, so that a fast peer cannot keep it from returning.
// Whatever is left came during the call, and so has had a Wake of its own.
func (l *link) Poll() (delivered bool) {
	for range queueLength + 1 {
		select {
		case r, open := <-l.inbox:
			switch {
			case l.broken:
				return delivered
			case !open:
				l.broken = true
				l.sink.Broken(l.readErr)
			case r.Kind == frameKind:
				l.sink.Frame(r.head, r.data)
			default:
				l.sink.Chunk(r.ID, int(r.Offset), r.data)
			}
			delivered = true
		default:
			return delivered
		}
	}
	return delivered
}

func (l *link) Close(farewell transport.Farewell) {
	l.waker.Close()
	_ = l.conn.SetWriteDeadline(time.Now().Add(linger)) // fails only if the connection is closed
	l.outbox <- encode(header{Kind: farewellKind, Farewell: farewell}, nil, nil)
	close(l.outbox)
	close(l.closed)
}
