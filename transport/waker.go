package transport

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

// Waker lets a link that has no descriptor to watch, such as one that goroutines serve, get the attention
// of its caller. It holds a descriptor of its own until it is closed. A nil Waker, which is what a link
// has that did not start, does nothing.
type Waker struct {
	watcher Watcher

	mu             sync.Mutex
	reader, writer int
	// pending is set while the descriptor holds a wake-up, so that it never holds two and no call blocks.
	pending, closed bool
}

// NewWaker has watcher call ready after each [Waker.Wake]. A link calls it from Start, usually with Sink.Ready.
func NewWaker(watcher Watcher, ready func()) (*Waker, error) {
	reader, writer, err := openWakeups()
	if err != nil {
		return nil, fmt.Errorf("making a waker: %w", err)
	}
	w := &Waker{watcher: watcher, reader: reader, writer: writer}
	if err := watcher.Watch(reader, Readable, func() { w.rearm(); ready() }); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Wake has ready called soon. Calls that come before it may share one call of ready. Any goroutine
// may call Wake at any time, even after Close.
func (w *Waker) Wake() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.pending && !w.closed {
		w.pending = true
		one := [8]byte{1}
		_, _ = unix.Write(w.writer, one[:]) // cannot fail, as the descriptor is open and empty
	}
}

func (w *Waker) rearm() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending && !w.closed {
		w.pending = false
		var wakeup [8]byte
		_, _ = unix.Read(w.reader, wakeup[:]) // cannot fail, as Wake has written
	}
}

// Close ends the calls of ready. A link calls it from its own Close.
func (w *Waker) Close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	w.closed = true
	w.watcher.Unwatch(w.reader)
	_ = unix.Close(w.reader) // the descriptor is gone either way
	if w.writer != w.reader {
		_ = unix.Close(w.writer)
	}
}
