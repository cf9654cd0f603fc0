package sched

import (
	"container/heap"
	"time"
)

var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Elapsed is the simulated time since the run began. Unlike Now, it costs none.
func Elapsed() time.Duration { return world.now }

// Event is something that will happen between two steps.
type Event struct {
	at     time.Duration
	serial int
	index  int // in the heap, or -1
	act    func()
}

type timers []*Event

func (h timers) Len() int { return len(h) }
func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}
func (h timers) Swap(i, j int) { h[i], h[j], h[i].index, h[j].index = h[j], h[i], j, i }
func (h *timers) Push(x any) {
	x.(*Event).index = len(*h)
	*h = append(*h, x.(*Event))
}
func (h *timers) Pop() any {
	last := (*h)[len(*h)-1]
	*h, last.index = (*h)[:len(*h)-1], -1
	return last
}

// Schedule has act called after a delay, outside any task. It must not block.
func Schedule(delay time.Duration, act func()) *Event {
	const century = 100 * 365 * 24 * time.Hour
	world.started++
	e := &Event{at: world.now + min(delay, century), serial: world.started, act: act}
	heap.Push(&world.timers, e)
	return e
}

// Cancel reports whether the event had yet to happen. It may be nil.
func (e *Event) Cancel() bool {
	if e == nil || e.index < 0 {
		return false
	}
	heap.Remove(&world.timers, e.index)
	return true
}

// CancelEvents forgets all that was to happen.
func (w *World) CancelEvents() {
	for len(w.timers) > 0 {
		heap.Pop(&w.timers)
	}
}

func (w *World) fireTimers() {
	for len(w.timers) > 0 && w.timers[0].at <= w.now {
		heap.Pop(&w.timers).(*Event).act()
	}
}

// What follows is package time.

// Now is time.Now.
func Now() time.Time {
	if world == nil {
		return epoch
	}
	world.now += stepTime
	return epoch.Add(world.now)
}

// Since is time.Since.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is time.Until.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }

// Sleep is time.Sleep.
func Sleep(d time.Duration) {
	e := Schedule(d, Self().Stir)
	Block(func() bool { return e.index < 0 })
}

// Timer is time.Timer.
type Timer struct {
	C     chan time.Time
	fire  func()
	event *Event
}

// NewTimer is time.NewTimer.
func NewTimer(d time.Duration) *Timer {
	t, owner := &Timer{C: make(chan time.Time, 1)}, Self()
	t.fire = func() {
		if len(t.C) == 0 {
			t.C <- epoch.Add(world.now)
		}
		owner.Stir()
	}
	t.Reset(d)
	return t
}

// After is time.After.
func After(d time.Duration) <-chan time.Time { return NewTimer(d).C }

// AfterFunc is time.AfterFunc.
func AfterFunc(d time.Duration, f func()) *Timer {
	owner := Self()
	t := &Timer{fire: func() { owner.Go(f) }}
	t.Reset(d)
	return t
}

// Stop is time.Timer's.
func (t *Timer) Stop() bool {
	unread := len(t.C) > 0
	if unread {
		<-t.C
	}
	return t.event.Cancel() || unread
}

// Reset is time.Timer's.
func (t *Timer) Reset(d time.Duration) bool {
	active := t.Stop()
	t.event = Schedule(d, t.fire)
	return active
}

// NewTicker is time.NewTicker.
func NewTicker(period time.Duration) *Timer {
	t := NewTimer(period)
	tick := t.fire
	t.fire = func() {
		tick()
		t.event = Schedule(period, t.fire)
	}
	t.Reset(period)
	return t
}
