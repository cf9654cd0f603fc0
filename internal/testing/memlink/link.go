package memlink

import (
	"bytes"
	"crypto/rand"
	"sync"
	"time"

	"github.com/muster-ft/muster/transport"
)

// capacity is how much may wait at one end.
const capacity = 256 << 10

type shared struct {
	mu   sync.Mutex
	ends [2]end
}

type end struct {
	waker   *transport.Waker // nil until it has started
	inbox   []item
	waiting int  // bytes in the inbox
	refused bool // it has found the peer's inbox full
	closed  bool
	// farewell is valid once it is closed.
	farewell transport.Farewell
}

// item is a frame, or a chunk if it has no head.
type item struct {
	head, data []byte
	id         uint64
	offset     int
}

type link struct {
	label     string
	mu        *sync.Mutex // guards both ends
	own, peer *end
	sink      transport.Sink
	broken    bool
	pending   bool // a get or a put has given ErrPending
}

func (l *link) Traits() transport.Traits {
	return transport.Traits{
		Cost:  transport.Cost{Latency: time.Microsecond, Copy: transport.Speed{Bandwidth: 2e9}, Direct: transport.Speed{Bandwidth: 10e9}},
		Chunk: capacity / 4, Lender: l,
	}
}

func (l *link) Start(watcher transport.Watcher, sink transport.Sink) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sink = sink
	l.own.waker, err = transport.NewWaker(watcher, sink.Ready)
	l.own.waker.Wake() // for what has come already
	return err
}

func (l *link) post(it item) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.peer.waiting >= capacity {
		l.own.refused = true
		return false
	}
	it.head, it.data = bytes.Clone(it.head), bytes.Clone(it.data)
	l.peer.inbox = append(l.peer.inbox, it)
	l.peer.waiting += len(it.head) + len(it.data)
	l.peer.waker.Wake()
	return true
}

func (l *link) Send(head, payload []byte) bool { return l.post(item{head: head, data: payload}) }

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	data = data[:min(len(data), l.Traits().Chunk)]
	if !l.post(item{data: data, id: id, offset: offset}) {
		return 0
	}
	return len(data)
}

func (l *link) Release(uint64) {}
func (l *link) Flush() bool    { return true }

// next takes one item from the inbox. The error is what follows the last.
func (l *link) next() (*item, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.own.inbox) == 0 && l.peer.closed:
		return nil, l.peer.farewell
	case len(l.own.inbox) == 0:
		return nil, nil
	}
	it := l.own.inbox[0]
	l.own.inbox = l.own.inbox[1:]
	l.own.waiting -= len(it.head) + len(it.data)
	if len(l.own.inbox) > 0 || l.peer.closed {
		l.own.waker.Wake()
	}
	if l.peer.refused {
		l.peer.refused = false
		l.peer.waker.Wake()
	}
	return &it, nil
}

func (l *link) Poll() bool {
	switch it, err := l.next(); {
	case l.broken || it == nil && err == nil:
		return false
	case err != nil:
		l.broken = true
		l.sink.Broken(err)
	case it.head != nil:
		l.sink.Frame(it.head, it.data)
	default:
		l.sink.Chunk(it.id, it.offset, it.data)
	}
	return true
}

func (l *link) Close(farewell transport.Farewell) {
	l.Seal(farewell)
	l.own.waker.Close()
}

func (l *link) Seal(farewell transport.Farewell) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.own.closed {
		l.own.closed, l.own.farewell = true, farewell
		l.peer.waker.Wake()
	}
	return true
}

// loans has the memory that is lent, by its key. Its lock is held during a copy, so that End waits for that.
var (
	loansMu sync.Mutex
	loans   = map[string]*loan{}
)

type loan struct {
	key      string
	buffer   []byte
	writable bool
}

func (l *loan) End() {
	loansMu.Lock()
	defer loansMu.Unlock()
	delete(loans, l.key)
}

func (l *link) Lend(buffer []byte, writable bool, region transport.Region) (transport.Region, transport.Loan) {
	// Any link can use the first key. It is longer than a device's handle.
	lent := &loan{rand.Text() + rand.Text() + rand.Text(), buffer, writable}
	keyed, fits := region.WithKey(l.label, []byte(lent.key))
	if !fits || l.Reaches(region) {
		return region, nil
	}
	loansMu.Lock()
	defer loansMu.Unlock()
	loans[lent.key] = lent
	return keyed, lent
}

// access gives ErrPending at the first call, and copies at the second.
func (l *link) access(put bool, data []byte, region transport.Region, offset int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending = !l.pending; l.pending {
		l.own.waker.Wake()
		return 0, transport.ErrPending
	}
	loansMu.Lock()
	defer loansMu.Unlock()
	switch lent := loans[string(region.Key(l.label))]; {
	case l.peer.closed:
		return 0, transport.ErrSealed
	case lent == nil || put && !lent.writable || offset+len(data) > len(lent.buffer):
		return 0, transport.ErrRefused
	case put:
		return copy(lent.buffer[offset:], data), nil
	default:
		return copy(data, lent.buffer[offset:]), nil
	}
}

func (l *link) Get(dst []byte, from transport.Region, offset int) (int, error) {
	return l.access(false, dst, from, offset)
}

func (l *link) Put(src []byte, to transport.Region, offset int) (int, error) {
	return l.access(true, src, to, offset)
}

func (l *link) Reaches(region transport.Region) bool         { return region.Key(l.label) != nil }
func (l *link) Expose([]byte, bool) (transport.Region, bool) { return transport.Region{}, true }
func (l *link) Abandon()                                     { l.pending = false }
func (l *link) Registered([]byte) bool                       { return false }
func (l *link) Forget(uint64)                                {}
func (l *link) AwaitSealed(time.Duration)                    {}
