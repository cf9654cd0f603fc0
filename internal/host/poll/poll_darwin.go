package poll

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// Poller is not safe for concurrent use, except that Sleep may overlap anything.
type Poller struct {
	inner, outer sys.Kqueue
	armed        bool
	ready        map[int]func()
	events       [64]unix.Kevent_t

	alarm    atomic.Pointer[time.Time]
	sleeping sync.Mutex // keeps outer open under a Sleep
}

// New returns an armed, empty Poller.
func New() (*Poller, error) {
	inner, err := sys.NewKqueue()
	if err != nil {
		return nil, err
	}
	outer, err := sys.NewKqueue()
	if err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	p := &Poller{inner: inner, outer: outer, armed: true, ready: map[int]func(){}}
	p.alarm.Store(&time.Time{})
	if err := outer.Change(int(inner), unix.EVFILT_READ, unix.EV_ADD, 0); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Watch has Dispatch call ready whenever fd meets the interest. A second call replaces the first.
func (p *Poller) Watch(fd int, i Interest, ready func()) error {
	flags := uint16(unix.EV_ADD)
	if i == Signalled {
		flags |= unix.EV_CLEAR
	}
	if err := p.inner.Change(fd, unix.EVFILT_READ, flags, 0); err != nil {
		return err
	}
	p.ready[fd] = ready
	if i == ReadableOrWritable {
		return p.inner.Change(fd, unix.EVFILT_WRITE, unix.EV_ADD, 0)
	}
	p.drop(fd, unix.EVFILT_WRITE)
	return nil
}

func (p *Poller) drop(fd int, filter int16) {
	_ = p.inner.Change(fd, filter, unix.EV_DELETE, 0) // fails if it was never added
}

// Unwatch must come before fd is closed.
func (p *Poller) Unwatch(fd int) {
	if p.ready[fd] != nil {
		delete(p.ready, fd)
		p.drop(fd, unix.EVFILT_READ)
		p.drop(fd, unix.EVFILT_WRITE)
	}
}

// Dispatch calls back for the descriptors that are ready now, and reports whether any was.
func (p *Poller) Dispatch() bool {
	events, _ := p.inner.Wait(p.events[:], 0) // fails only after Close
	for _, event := range events {
		// An earlier callback may have dropped this one.
		if ready := p.ready[int(event.Ident)]; ready != nil {
			ready()
		}
	}
	return len(events) > 0
}

// SetArmed decides whether a ready descriptor ends Sleep.
func (p *Poller) SetArmed(armed bool) {
	if p.armed == armed {
		return
	}
	p.armed = armed
	// Adding looks at the inner queue afresh, so what arrived meanwhile counts.
	flags := uint16(unix.EV_DELETE)
	if armed {
		flags = unix.EV_ADD
	}
	_ = p.outer.Change(int(p.inner), unix.EVFILT_READ, flags, 0) // fails only after Close
}

// SetAlarm makes the current or next Sleep end at t. The zero time means never.
func (p *Poller) SetAlarm(t time.Time) {
	p.alarm.Store(&t)
	p.outer.Interrupt()
}

// Sleep waits for the alarm or, while armed, a ready descriptor. One goroutine may call it.
func (p *Poller) Sleep() {
	const forever, longest = -1, time.Hour // kevent refuses a very long timeout
	p.sleeping.Lock()
	defer p.sleeping.Unlock()
	for {
		timeout := time.Duration(forever)
		if alarm := *p.alarm.Load(); !alarm.IsZero() {
			timeout = min(time.Until(alarm), longest)
			if timeout <= 0 {
				return
			}
		}
		events, err := p.outer.Wait(make([]unix.Kevent_t, 1), timeout)
		if err != nil || len(events) > 0 && events[0].Filter == unix.EVFILT_READ {
			return
		}
	}
}

// Close releases the queues.
func (p *Poller) Close() error {
	p.SetAlarm(time.Now())
	p.sleeping.Lock()
	defer p.sleeping.Unlock()
	err := errors.Join(p.outer.Close(), p.inner.Close())
	p.inner, p.outer = -1, -1
	return err
}
