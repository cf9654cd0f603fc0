package guard

import (
	"fmt"
	"time"

	"github.com/muster-ft/muster/transport"
)

// guardLink keeps the optional interfaces that inner has.
func guardLink(inner transport.Link) transport.Link {
	l := link{inner}
	p, parks := inner.(transport.Parker)
	d, reaches := inner.(transport.Direct)
	switch {
	case parks && reaches:
		return struct {
			link
			parker
			direct
		}{l, parker{p}, direct{d}}
	case parks:
		return struct {
			link
			parker
		}{l, parker{p}}
	case reaches:
		return struct {
			link
			direct
		}{l, direct{d}}
	}
	return l
}

// checkCount panics inside the guard, where the engine would have panicked outside it.
func checkCount(method string, n int, buffer []byte) int {
	if n < 0 || n > len(buffer) {
		panic(fmt.Sprintf("%s returned %d for a buffer of %d bytes", method, n, len(buffer)))
	}
	return n
}

type link struct{ inner transport.Link }

func (l link) Flush() bool                       { return get(l.inner.Flush) }
func (l link) Poll() bool                        { return get(l.inner.Poll) }
func (l link) Release(id uint64)                 { call(func() { l.inner.Release(id) }) }
func (l link) Close(farewell transport.Farewell) { call(func() { l.inner.Close(farewell) }) }

func (l link) Traits() transport.Traits {
	traits := get(l.inner.Traits)
	if traits.Lender != nil {
		traits.Lender = lender{traits.Lender}
	}
	return traits
}

func (l link) Start(w transport.Watcher, sink transport.Sink) error {
	return get(func() error { return l.inner.Start(watcher{w}, sink) })
}

func (l link) Send(head, payload []byte) bool {
	return get(func() bool { return l.inner.Send(head, payload) })
}

func (l link) SendChunk(id uint64, offset int, data []byte) int {
	return get(func() int { return checkCount("SendChunk", l.inner.SendChunk(id, offset, data), data) })
}

// watcher guards the link's callbacks.
type watcher struct{ transport.Watcher }

func (w watcher) Watch(fd int, interest transport.Interest, ready func()) error {
	return w.Watcher.Watch(fd, interest, func() { call(ready) })
}

type parker struct{ inner transport.Parker }

func (p parker) Park()   { call(p.inner.Park) }
func (p parker) Unpark() { call(p.inner.Unpark) }

type direct struct{ inner transport.Direct }

func (d direct) Forget(segment uint64)              { call(func() { d.inner.Forget(segment) }) }
func (d direct) AwaitSealed(patience time.Duration) { call(func() { d.inner.AwaitSealed(patience) }) }

func (d direct) Expose(buffer []byte, writable bool) (transport.Region, bool) {
	return get2(func() (transport.Region, bool) { return d.inner.Expose(buffer, writable) })
}

func (d direct) Reaches(region transport.Region) bool {
	return get(func() bool { return d.inner.Reaches(region) })
}

func (d direct) Get(dst []byte, from transport.Region, offset int) (int, error) {
	return get2(func() (int, error) {
		n, err := d.inner.Get(dst, from, offset)
		return checkCount("Get", n, dst), err
	})
}

func (d direct) Put(src []byte, to transport.Region, offset int) (int, error) {
	return get2(func() (int, error) {
		n, err := d.inner.Put(src, to, offset)
		return checkCount("Put", n, src), err
	})
}

func (d direct) Seal(farewell transport.Farewell) bool {
	return get(func() bool { return d.inner.Seal(farewell) })
}

type lender struct{ inner transport.Lender }

func (l lender) Abandon() { call(l.inner.Abandon) }

func (l lender) Registered(buffer []byte) bool {
	return get(func() bool { return l.inner.Registered(buffer) })
}

func (l lender) Lend(buffer []byte, writable bool, region transport.Region) (transport.Region, transport.Loan) {
	region, lent := get2(func() (transport.Region, transport.Loan) { return l.inner.Lend(buffer, writable, region) })
	if lent == nil {
		return region, nil
	}
	return region, loan{lent}
}

type loan struct{ inner transport.Loan }

func (l loan) End() { call(l.inner.End) }
