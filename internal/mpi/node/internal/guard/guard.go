// Package guard ends the process when a link from another module panics.
//
// Links are called with the engine's lock held. A panic that unwound would leave it held, and the next call
// into Muster, such as a deferred Close, would wait for ever in a rank that its peers still see alive.
package guard

import (
	"fmt"
	"net"
	"runtime/debug"
	"time"

	"github.com/muster-ft/muster/transport"
)

// crashOnPanic is deferred. It panics again in a new goroutine, where nothing is deferred and nothing can recover.
func crashOnPanic() {
	cause := recover()
	if cause == nil {
		return
	}
	report := fmt.Sprintf("%v [in a link of a custom transport]\n\n%s", cause, debug.Stack())
	never := make(chan struct{})
	go func() { panic(report) }()
	<-never
}

// Transport returns t with its links guarded.
func Transport(t transport.Transport) transport.Transport { return guarded{t} }

type guarded struct{ transport.Transport }

func (t guarded) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	inner, err := t.Transport.Open(conn, dialed)
	if inner == nil || err != nil {
		return nil, err
	}
	l := link{inner}
	p, parks := inner.(transport.Parker)
	d, reaches := inner.(transport.Direct)
	switch {
	case parks && reaches:
		return struct {
			link
			parker
			direct
		}{l, parker{p}, direct{d}}, nil
	case parks:
		return struct {
			link
			parker
		}{l, parker{p}}, nil
	case reaches:
		return struct {
			link
			direct
		}{l, direct{d}}, nil
	}
	return l, nil
}

type link struct{ inner transport.Link }

func (l link) Traits() transport.Traits {
	defer crashOnPanic()
	traits := l.inner.Traits()
	if traits.Lender != nil {
		traits.Lender = lender{traits.Lender}
	}
	return traits
}

func (l link) Start(w transport.Watcher, sink transport.Sink) error {
	defer crashOnPanic()
	return l.inner.Start(watcher{w}, sink)
}

func (l link) Send(head, payload []byte) bool {
	defer crashOnPanic()
	return l.inner.Send(head, payload)
}

func (l link) SendChunk(id uint64, offset int, data []byte) int {
	defer crashOnPanic()
	return l.inner.SendChunk(id, offset, data)
}

func (l link) Release(id uint64) {
	defer crashOnPanic()
	l.inner.Release(id)
}

func (l link) Flush() bool {
	defer crashOnPanic()
	return l.inner.Flush()
}

func (l link) Poll() bool {
	defer crashOnPanic()
	return l.inner.Poll()
}

func (l link) Close(farewell transport.Farewell) {
	defer crashOnPanic()
	l.inner.Close(farewell)
}

// watcher guards the link's callbacks.
type watcher struct{ transport.Watcher }

func (w watcher) Watch(fd int, interest transport.Interest, ready func()) error {
	return w.Watcher.Watch(fd, interest, func() {
		defer crashOnPanic()
		ready()
	})
}

type parker struct{ inner transport.Parker }

func (p parker) Park() {
	defer crashOnPanic()
	p.inner.Park()
}

func (p parker) Unpark() {
	defer crashOnPanic()
	p.inner.Unpark()
}

type direct struct{ inner transport.Direct }

func (d direct) Expose(buffer []byte, writable bool) (transport.Region, bool) {
	defer crashOnPanic()
	return d.inner.Expose(buffer, writable)
}

func (d direct) Reaches(region transport.Region) bool {
	defer crashOnPanic()
	return d.inner.Reaches(region)
}

func (d direct) Get(dst []byte, from transport.Region, offset int) (int, error) {
	defer crashOnPanic()
	return d.inner.Get(dst, from, offset)
}

func (d direct) Put(src []byte, to transport.Region, offset int) (int, error) {
	defer crashOnPanic()
	return d.inner.Put(src, to, offset)
}

func (d direct) Forget(segment uint64) {
	defer crashOnPanic()
	d.inner.Forget(segment)
}

func (d direct) Seal(farewell transport.Farewell) bool {
	defer crashOnPanic()
	return d.inner.Seal(farewell)
}

func (d direct) AwaitSealed(patience time.Duration) {
	defer crashOnPanic()
	d.inner.AwaitSealed(patience)
}

type lender struct{ inner transport.Lender }

func (l lender) Lend(buffer []byte, writable bool, region transport.Region) (transport.Region, transport.Loan) {
	defer crashOnPanic()
	region, lent := l.inner.Lend(buffer, writable, region)
	if lent == nil {
		return region, nil
	}
	return region, loan{lent}
}

func (l lender) Registered(buffer []byte) bool {
	defer crashOnPanic()
	return l.inner.Registered(buffer)
}

func (l lender) Abandon() {
	defer crashOnPanic()
	l.inner.Abandon()
}

type loan struct{ inner transport.Loan }

func (l loan) End() {
	defer crashOnPanic()
	l.inner.End()
}
