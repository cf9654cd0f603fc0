package conformance

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/transport"
)

type frame struct{ head, payload []byte }

// end stands in for the PML at one end of a link: it is the link's sink and its watcher.
type end struct {
	transport.Link
	poller  *poll.Poller
	watched map[int]bool
	closed  bool
	// polling is set while the link may call the sink. misuse is the first rule that it broke in doing so.
	polling atomic.Bool
	misuse  atomic.Pointer[string]

	frames  []frame
	onFrame func(frame)
	chunks  map[uint64][]byte
	targets bool // chunks are read into place
	chunked int
	ready   bool
	flushed bool // what Flush said when the end last woke
	broken  error
}

func startEnd(t testing.TB, link transport.Link) *end {
	t.Helper()
	e := &end{Link: link, poller: must(poll.New())(t), watched: map[int]bool{}, chunks: map[uint64][]byte{}}
	t.Cleanup(func() {
		e.close(0)
		if misuse := e.misuse.Load(); misuse != nil {
			t.Errorf("the link %s", *misuse)
		}
		if len(e.watched) > 0 {
			t.Errorf("the link is closed, and still watches %d descriptors", len(e.watched))
		}
		succeed(t, e.poller.Close())
	})
	succeed(t, link.Start(e, e))
	return e
}

func (e *end) Watch(fd int, interest transport.Interest, ready func()) error {
	e.watched[fd] = true
	return e.poller.Watch(fd, interest, ready)
}

func (e *end) Unwatch(fd int) {
	delete(e.watched, fd)
	e.poller.Unwatch(fd)
}

// require notes a broken rule. It does not end the test, since the link may be calling from any goroutine.
func (e *end) require(holds bool, format string, args ...any) bool {
	if !holds {
		e.misuse.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
	}
	return holds
}

func (e *end) mayCall(method string) bool {
	return e.require(e.polling.Load(), "called Sink.%s from neither Poll nor a watcher's callback", method) &&
		e.require(e.broken == nil || method == "Ready", "called Sink.%s after Sink.Broken", method)
}

func (e *end) Frame(head, payload []byte) {
	if e.mayCall("Frame") {
		e.frames = append(e.frames, frame{bytes.Clone(head), bytes.Clone(payload)})
		if e.onFrame != nil {
			e.onFrame(frame{head, payload})
		}
	}
}

func (e *end) place(id uint64, offset, n int) []byte {
	if !e.require(offset >= 0 && offset+n <= len(e.chunks[id]), "delivered %d bytes at %d of transfer %d, which were not sent", n, offset, id) {
		return nil
	}
	return e.chunks[id][offset : offset+n]
}

func (e *end) Target(id uint64, offset, n int) []byte {
	if !e.mayCall("Target") || !e.targets {
		return nil
	}
	return e.place(id, offset, n)
}

func (e *end) Chunk(id uint64, offset int, data []byte) {
	if e.mayCall("Chunk") {
		e.chunked += copy(e.place(id, offset, len(data)), data)
	}
}

func (e *end) Ready() {
	if e.mayCall("Ready") {
		e.ready = true
	}
}

func (e *end) Broken(err error) {
	if e.mayCall("Broken") && e.require(err != nil, "called Sink.Broken with no error") {
		e.broken = err
	}
}

func (e *end) close(farewell transport.Farewell) {
	if !e.closed {
		e.closed = true
		e.Close(farewell)
	}
}

func (e *end) allowingCalls(call func() bool) bool {
	e.polling.Store(true)
	defer e.polling.Store(false)
	return !e.closed && call()
}

func (e *end) poll() bool     { return e.allowingCalls(e.Poll) }
func (e *end) dispatch() bool { return e.allowingCalls(e.poller.Dispatch) }

// spin is one round of a caller that is awake, and polls without being asked to.
func (e *end) spin() {
	e.dispatch()
	e.poll()
	if !e.closed {
		e.Flush()
	}
}

// listen is one round of a caller that only waits for Ready.
func (e *end) listen() { e.dispatch() }

// park is what a caller does before it sleeps.
func (e *end) park() {
	if parker, ok := e.Link.(transport.Parker); ok {
		parker.Park()
		for e.poll() {
		}
	}
}

// doze is one round of a caller that sleeps, and polls once for each Ready.
func (e *end) doze() {
	e.dispatch()
	if !e.ready {
		return
	}
	e.ready = false
	if parker, ok := e.Link.(transport.Parker); ok {
		parker.Unpark()
	}
	e.poll()
	e.flushed = e.Flush()
	e.park()
}
