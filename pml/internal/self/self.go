// Package self is the link from a rank to itself.
package self

import (
	"time"

	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
)

// capacity keeps a large message's pieces in the cache between their two copies.
const capacity = 64 << 10

// New returns a link whose frames come back at the next Poll. It has no descriptor and never calls
// Sink.Ready: its owner polls after sending.
func New() transport.Link { return &link{} }

type link struct {
	sink        transport.Sink
	queue, idle batch
}

type batch struct {
	items []item
	data  []byte
}

// item is a frame, or a chunk if it has no head.
type item struct {
	head, payload, offset int
	id                    uint64
}

func (l *link) Traits() transport.Traits {
	return transport.Traits{
		Cost:  cost.Rail{Latency: time.Microsecond, Copy: cost.Path{Bandwidth: 30e9}},
		Chunk: capacity, Lossless: true,
	}
}

func (l *link) Start(_ transport.Watcher, sink transport.Sink) error {
	l.sink = sink
	return nil
}

func (l *link) Send(head, payload []byte) bool {
	if len(l.queue.data) >= capacity {
		return false
	}
	l.queue.items = append(l.queue.items, item{head: len(head), payload: len(payload)})
	l.queue.data = append(append(l.queue.data, head...), payload...)
	return true
}

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	n := min(len(data), capacity-len(l.queue.data))
	if n <= 0 {
		return 0
	}
	l.queue.items = append(l.queue.items, item{payload: n, offset: offset, id: id})
	l.queue.data = append(l.queue.data, data[:n]...)
	return n
}

func (l *link) Poll() bool {
	if len(l.queue.items) == 0 {
		return false
	}
	// The sink may send, so it gets an empty batch to send into.
	arrived := l.queue
	l.queue = l.idle
	data := arrived.data
	for _, it := range arrived.items {
		if it.head == 0 {
			l.sink.Chunk(it.id, it.offset, data[:it.payload])
		} else {
			l.sink.Frame(data[:it.head], data[it.head:it.head+it.payload])
		}
		data = data[it.head+it.payload:]
	}
	l.idle = batch{items: arrived.items[:0], data: arrived.data[:0]}
	return true
}

func (l *link) Release(uint64)           {}
func (l *link) Flush() bool              { return true }
func (l *link) Close(transport.Farewell) { *l = link{} }
