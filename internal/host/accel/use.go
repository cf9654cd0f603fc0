package accel

import (
	"container/list"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
)

// use is one operation's hold on memory. It is ready once the work that its caller had queued has ended. No copy is
// started before then, so one that has started never waits behind a kernel, and neither does an abort.
type use struct {
	event Event // zero once it is ready
	then  func()
	// It has a place among its stream's marks until it is ready or has ended.
	stream Stream
	place  *list.Element
}

// Begin holds the memory for an operation until End, and marks the present end of the extent's stream. It calls
// the driver.
func (x Extent) Begin() (Extent, error) {
	d := x.memory.device
	d.mu.Lock()
	err := x.memory.check()
	if err == nil {
		err = d.err
	}
	if err != nil {
		d.mu.Unlock()
		return Extent{}, err
	}
	x = x.hold()
	d.mu.Unlock()

	event, err := d.driver.Mark(x.stream)
	if err != nil {
		x.End()
		if !errors.Is(err, fault.ErrInvalid) {
			err = d.fail(err)
		}
		return Extent{}, err
	}
	if event != 0 {
		d.mu.Lock()
		x.use.event = event
		d.marks.add(x.stream, x.use)
		d.mu.Unlock()
		d.poke()
	}
	return x, nil
}

func (x Extent) hold() Extent {
	x.memory.count(1)
	x.use = &use{}
	return x
}

// Begun reports an extent that Begin returned, or a part of one.
func (x Extent) Begun() bool { return x.use != nil }

// Ready reports that copies may start. If not, the device's goroutine calls then when they may, unless End or
// another Ready comes first.
func (x Extent) Ready(then func()) bool {
	d := x.memory.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if x.use.event != 0 {
		x.use.then = then
	}
	return x.use.event == 0
}

// End follows Begin, once no copy is under way.
func (x Extent) End() {
	d := x.memory.device
	d.mu.Lock()
	defer d.mu.Unlock()
	x.drop()
}

func (x Extent) drop() {
	if m, u := &x.memory.device.marks, x.use; u.place != nil {
		m.remove(u)
		m.dropped, u.then = append(m.dropped, u.event), nil
	}
	x.memory.count(-1)
	x.memory.releaseIfAbandoned()
}

func (m *Memory) count(uses int) {
	m.uses += uses
	if !m.imported {
		m.device.busy += uses
	}
}

// marks are the uses that wait for their callers' streams. The device's lock guards them.
type marks struct {
	waiting map[Stream]*list.List // of *use, oldest first; none is empty
	dropped []Event               // of those that ended first
}

func (m *marks) add(s Stream, u *use) {
	if m.waiting[s] == nil {
		m.waiting[s] = list.New()
	}
	u.stream, u.place = s, m.waiting[s].PushBack(u)
}

func (m *marks) remove(u *use) {
	queue := m.waiting[u.stream]
	queue.Remove(u.place)
	if queue.Len() == 0 {
		delete(m.waiting, u.stream)
	}
	u.place = nil
}

// pollMarks reports whether any use has become ready, and whether any is still waiting. A stream's events fire in
// order, so it asks only about the oldest, however many operations wait behind a kernel.
func (d *Device) pollMarks() (progressed, waiting bool) {
	oldest := make([]*use, 0, 8)
	d.mu.Lock()
	dropped := d.marks.dropped
	d.marks.dropped = nil
	for _, queue := range d.marks.waiting {
		oldest = append(oldest, queue.Front().Value.(*use))
	}
	d.mu.Unlock()
	for _, event := range dropped {
		d.driver.Release(event)
	}
	for _, u := range oldest {
		progressed = d.pollMark(u) || progressed
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return progressed, len(d.marks.waiting)+len(d.marks.dropped) > 0
}

func (d *Device) pollMark(u *use) (ready bool) {
	fired, err := d.driver.Query(u.event)
	if err != nil {
		_ = d.fail(err) // the operation hears of it from its first copy
	}
	d.mu.Lock()
	if u.place == nil || !fired && d.err == nil {
		d.mu.Unlock()
		return false
	}
	d.marks.remove(u)
	event, then := u.event, u.then
	u.event, u.then = 0, nil
	d.mu.Unlock()
	d.driver.Release(event)
	if then != nil {
		then()
	}
	return true
}
