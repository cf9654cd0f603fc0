package network

import (
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// Poller is poll.Poller. Its descriptors are conditions.
type Poller struct {
	armed, rung bool
	alarm       *sched.Event
	descriptors []*descriptor
}

type descriptor struct {
	ready  func() bool
	handle func()
	closed bool
}

// NewPoller is poll.New.
func NewPoller() (*Poller, error) { return &Poller{armed: true}, nil }

// Watch is poll.Watcher's. No simulated link has a real descriptor.
func (p *Poller) Watch(int, poll.Interest, func()) error { panic("a real descriptor is not simulated") }

// Unwatch is poll.Watcher's.
func (p *Poller) Unwatch(int) { panic("a real descriptor is not simulated") }

func (p *Poller) add(ready func() bool, handle func()) (remove func()) {
	d := &descriptor{ready: ready, handle: handle}
	p.descriptors = append(slices.Clip(p.descriptors), d)
	return func() {
		// Dispatch may be going through the old list.
		d.closed = true
		p.descriptors = slices.DeleteFunc(slices.Clone(p.descriptors), func(other *descriptor) bool { return other == d })
	}
}

// Dispatch is poll.Poller's.
func (p *Poller) Dispatch() (handled bool) {
	for _, d := range p.descriptors {
		if !d.closed && d.ready() {
			handled = true
			d.handle()
		}
	}
	return handled
}

// SetArmed is poll.Poller's.
func (p *Poller) SetArmed(armed bool) { p.armed = armed }

// SetAlarm is poll.Poller's.
func (p *Poller) SetAlarm(t time.Time) {
	p.alarm.Cancel()
	if p.rung = false; t.IsZero() {
		return
	}
	owner := sched.Self()
	p.alarm = sched.Schedule(sched.Until(t), func() {
		p.rung = true
		owner.Stir()
	})
}

// Sleep is poll.Poller's.
func (p *Poller) Sleep() {
	sched.Preempt()
	sched.Block(func() bool {
		return p.rung || p.armed && slices.ContainsFunc(p.descriptors, func(d *descriptor) bool { return d.ready() })
	})
}

// Close is poll.Poller's.
func (p *Poller) Close() error {
	p.alarm.Cancel()
	return nil
}
