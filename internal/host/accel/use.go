package accel

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
)

// use is one operation's hold on memory. It is ready once the work that its caller had queued has ended. No copy is
// started before then, so one that has started never waits behind a kernel, and neither does an abort.
type use struct {
	event Event // zero once it is ready
	then  func()
	ended bool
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
		if x.End(); !errors.Is(err, fault.ErrInvalid) {
			err = d.fail(err)
		}
		return Extent{}, err
	}
	if event != 0 {
		d.mu.Lock()
		x.use.event, d.marks = event, append(d.marks, x.use)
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
	x.use.ended, x.use.then = true, nil
	x.memory.count(-1)
	x.memory.releaseIfAbandoned()
}

func (m *Memory) count(uses int) {
	if m.uses += uses; !m.imported {
		m.device.busy += uses
	}
}

// pollMarks reports whether any use has become ready, and whether any is still waiting.
func (d *Device) pollMarks() (progressed, waiting bool) {
	d.mu.Lock()
	marks := d.marks
	d.marks = nil
	d.mu.Unlock()
	left := marks[:0]
	for _, u := range marks {
		fired, err := d.driver.Query(u.event)
		if err != nil {
			_ = d.fail(err) // the operation hears of it from its first copy
		}
		d.mu.Lock()
		if !fired && !u.ended && d.err == nil {
			d.mu.Unlock()
			left = append(left, u)
			continue
		}
		event, then := u.event, u.then
		u.event, u.then, progressed = 0, nil, true
		d.mu.Unlock()
		if d.driver.Release(event); then != nil {
			then()
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.marks = append(left, d.marks...)
	return progressed, len(d.marks) > 0
}
