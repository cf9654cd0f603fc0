package pml

import (
	"math/bits"

	"github.com/muster-ft/muster/pml/internal/stream"
)

// pools keep what the fast path would otherwise allocate. Each has a bound.
type pools struct {
	requests  freeList[request]
	messages  freeList[Message]
	incomings freeList[incoming]
	outgoings freeList[outgoing]
	waiters   freeList[waiter]
	buffers   [21][][]byte // by the logarithm of their capacity
	blocks    stream.Spares
	scratch   []byte
	spilled   int // bytes in use of spillBudget
}

const (
	maxPooled      = 1024
	maxPooledBytes = 256 << 10 // in each size of buffer
	fewBuffers     = 8         // are kept of any size
	scratchSize    = 64 << 10
)

type freeList[T any] struct{ free []*T }

func (l *freeList[T]) get() *T {
	last := len(l.free) - 1
	if last < 0 {
		return new(T)
	}
	item := l.free[last]
	l.free = l.free[:last]
	return item
}

func (l *freeList[T]) put(item *T) {
	if len(l.free) < maxPooled {
		l.free = append(l.free, item)
	}
}

func (p *pools) waiter() *waiter {
	w := p.waiters.get()
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	return w
}

func (p *pools) freeWaiter(w *waiter) {
	select {
	case <-w.wake:
	default:
	}
	p.waiters.put(w)
}

func sizeClass(n int) int { return bits.Len(uint(max(n, 64) - 1)) }

// buffer returns n bytes, where n is at most maxPush.
func (p *pools) buffer(n int) []byte {
	class := sizeClass(n)
	last := len(p.buffers[class]) - 1
	if last < 0 {
		return make([]byte, n, 1<<class)
	}
	b := p.buffers[class][last]
	p.buffers[class] = p.buffers[class][:last]
	return b[:n]
}

func (p *pools) freeBuffer(b []byte) {
	if class := sizeClass(cap(b)); len(p.buffers[class]) < max(fewBuffers, maxPooledBytes>>class) {
		p.buffers[class] = append(p.buffers[class], b)
	}
}

// bounce returns up to n bytes in which to pack or unpack, valid until the next call.
func (p *pools) bounce(n int) []byte {
	if p.scratch == nil {
		p.scratch = make([]byte, scratchSize)
	}
	return p.scratch[:min(n, scratchSize)]
}
