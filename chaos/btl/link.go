package btl

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/transport"
)

// A fate only gets worse.
type fate int32

const (
	healthy fate = iota
	swallowing
	reset
)

var errReset = errors.New("the link was reset (injected)")

// link is called by its owner only, except for fate and suffer.
type link struct {
	transport.Link
	faults *Faults
	rail   string
	state  atomic.Int32
	// alarm is how other goroutines and the throttle get the owner's attention.
	alarm *alarm

	sink    transport.Sink
	watcher mutableWatcher
	busyTo  time.Time // when the throttle will have paid for what was sent
	broken  bool
}

func (f *Faults) wrapLink(inner transport.Link, rail string) (transport.Link, error) {
	alarm, err := newAlarm()
	if err != nil {
		inner.Close(0)
		return nil, err
	}
	l := &link{Link: inner, faults: f, rail: rail, alarm: alarm}
	f.enroll(l)

	parker, parks := inner.(transport.Parker)
	reach, reaches := inner.(transport.Direct)
	switch {
	case parks && reaches:
		return struct {
			*link
			transport.Parker
			direct
		}{l, parker, direct{reach, l}}, nil
	case parks:
		return struct {
			*link
			transport.Parker
		}{l, parker}, nil
	case reaches:
		return struct {
			*link
			direct
		}{l, direct{reach, l}}, nil
	}
	return l, nil
}

// enroll makes a link that can lose data subject to Reset and Cut.
func (f *Faults) enroll(l *link) {
	if l.Traits().Lossless {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links == nil {
		f.links = map[*link]struct{}{}
	}
	f.links[l] = struct{}{}
	if f.isCut(l.rail) {
		l.suffer(swallowing)
	}
}

func (l *link) fate() fate { return fate(l.state.Load()) }

func (l *link) suffer(to fate) {
	l.state.Store(int32(to))
	l.alarm.ringIn(0)
}

func (l *link) Start(watcher poll.Watcher, sink transport.Sink) error {
	l.sink, l.watcher = sink, mutableWatcher{Watcher: watcher, fds: map[int]bool{}}
	return errors.Join(watcher.Watch(l.alarm.fd, poll.Signalled, l.onAlarm), l.Link.Start(&l.watcher, sink))
}

// onAlarm has a fault take effect, since a poll set polls only the links that have had traffic.
func (l *link) onAlarm() {
	if l.fate() != healthy {
		l.Poll()
	}
	l.sink.Ready()
}

// SetMember leaves the faults in force, because a set polls its members through their owner.
func (l *link) SetMember() nic.SetMember { return nic.SetMemberOf(l.Link) }

// throttled reports whether the link is to claim that it is full.
func (l *link) throttled() bool {
	ahead := time.Until(l.busyTo)
	if ahead > 0 {
		l.alarm.ringIn(ahead)
	}
	return ahead > 0
}

func (l *link) charge(bytes int) {
	// A late wake-up may be made up for, so that the rate does not depend on the scheduler.
	const slack = 10 * time.Millisecond
	if rate := l.faults.rate(l.rail); rate > 0 {
		if earliest := time.Now().Add(-slack); l.busyTo.Before(earliest) {
			l.busyTo = earliest
		}
		l.busyTo = l.busyTo.Add(time.Duration(bytes) * time.Second / time.Duration(rate))
	}
}

func (l *link) Send(head, payload []byte) bool {
	if l.fate() != healthy {
		return true
	}
	if l.throttled() || !l.Link.Send(head, payload) {
		return false
	}
	l.charge(len(head) + len(payload))
	return true
}

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	if l.fate() != healthy {
		return min(len(data), l.Traits().Chunk)
	}
	if l.throttled() {
		return 0
	}
	n := l.Link.SendChunk(id, offset, data)
	l.charge(n)
	return n
}

func (l *link) Flush() bool { return l.fate() != healthy || l.Link.Flush() }

func (l *link) Poll() bool {
	fate := l.fate()
	if fate == healthy {
		return l.Link.Poll()
	}
	l.watcher.mute()
	if fate == swallowing || l.broken {
		return false
	}
	l.broken = true
	l.sink.Broken(errReset)
	return true
}

func (l *link) Close(farewell transport.Farewell) {
	f := l.faults
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.links, l)
	if l.sink != nil {
		l.watcher.mute()
		l.watcher.Watcher.Unwatch(l.alarm.fd)
	}
	l.alarm.close()
	switch l.fate() {
	case healthy:
		l.Link.Close(farewell)
	case swallowing:
		f.silent = append(f.silent, l)
	case reset:
		l.Link.Close(0)
	}
}

// mutableWatcher can stop watching all of a link's descriptors, for good.
type mutableWatcher struct {
	poll.Watcher
	fds map[int]bool // nil once muted
}

func (w *mutableWatcher) Watch(fd int, interest poll.Interest, ready func()) error {
	if w.fds == nil {
		return nil
	}
	w.fds[fd] = true
	return w.Watcher.Watch(fd, interest, ready)
}

func (w *mutableWatcher) Unwatch(fd int) {
	if w.fds[fd] {
		delete(w.fds, fd)
		w.Watcher.Unwatch(fd)
	}
}

func (w *mutableWatcher) mute() {
	for fd := range w.fds {
		w.Unwatch(fd)
	}
	w.fds = nil
}

// watchPending keeps the owner asking after a get or a put, on a link whose own wake-ups have been muted.
func (l *link) watchPending(n int, err error) (int, error) {
	if l.fate() == swallowing && errors.Is(err, transport.ErrPending) {
		l.alarm.ringIn(time.Millisecond)
	}
	return n, err
}

type direct struct {
	transport.Direct
	of *link
}

func (d direct) Get(dst []byte, from wire.Region, offset int) (int, error) {
	n, err := d.of.faults.allow(Access{Offset: offset, Length: len(dst)})
	if n <= 0 || err != nil {
		return 0, err
	}
	return d.of.watchPending(d.Direct.Get(dst[:n], from, offset))
}

func (d direct) Put(src []byte, to wire.Region, offset int) (int, error) {
	n, err := d.of.faults.allow(Access{Put: true, Offset: offset, Length: len(src)})
	if n <= 0 || err != nil {
		return 0, err
	}
	return d.of.watchPending(d.Direct.Put(src[:n], to, offset))
}

// Queue has the faults see what is posted to a device's queue too.
func (l *link) Queue() nic.Queue {
	if inner := nic.QueueOf(l.Link); inner != nil {
		return queue{inner, l}
	}
	return nil
}

type queue struct {
	nic.Queue
	of *link
}

var errNothingAllowed = errors.New("no bytes may move (injected)")

func (q queue) Post(w nic.Work) error {
	if q.of.fate() != healthy {
		return errCut
	}
	n, err := q.of.faults.allow(Access{Put: w.Put, Offset: w.Offset, Length: len(w.Local)})
	if n <= 0 || err != nil {
		return cmp.Or(err, errNothingAllowed)
	}
	w.Local = w.Local[:n]
	return q.Queue.Post(w)
}

func (q queue) Collect() (int, error) { return q.of.watchPending(q.Queue.Collect()) }
