package fakedevice

import (
	"cmp"
	"runtime"
	"time"

	"github.com/muster-ft/muster/internal/host/accel"
)

// task is a copy or a reduction on the driver's own stream.
type task struct {
	run      func()
	operands []operand
	due      time.Time
}

const shortDelay = 20 * time.Microsecond

// delay is mostly short, so that tests are quick, and now and then long enough for much to overtake a copy.
func (d *Driver) delay() time.Duration {
	longest := shortDelay
	if d.random.IntN(32) == 0 {
		longest = 2 * time.Millisecond
	}
	return time.Duration(d.random.Int64N(int64(longest)))
}

// submit queues a task that writes to its first operand.
func (d *Driver) submit(run func(), operands ...operand) error {
	require(operands[0].block == nil || !operands[0].block.imported, "a write to a peer's memory")
	if err := cmp.Or(d.broken, d.errors[Copy]); err != nil {
		return err
	}
	t := task{run, operands, time.Now().Add(d.delay())}
	t.count(1)
	d.queue.Push(t)
	d.changed.Broadcast()
	return nil
}

func (t task) count(change int) {
	for _, o := range t.operands {
		if o.block != nil {
			o.block.pending += change
		}
	}
}

func (d *Driver) run() {
	defer close(d.stopped)
	d.mu.Lock()
	defer d.mu.Unlock()
	for !d.closed {
		if d.queue.Len() == 0 || d.paused {
			d.changed.Wait()
			continue
		}
		wait := time.Until(d.queue.Front().due)
		if wait <= 0 {
			d.runFirst()
		}
		// A timer would stretch a short delay to a millisecond.
		if d.mu.Unlock(); wait > shortDelay {
			time.Sleep(wait)
		} else if wait > 0 {
			runtime.Gosched()
		}
		d.mu.Lock()
	}
}

func (d *Driver) runFirst() {
	t := d.queue.Pop()
	t.run()
	t.count(-1)
	d.ended++
}

// Pause keeps copies from running until resume, which returns once those that were queued have run.
func (d *Driver) Pause() (resume func()) {
	defer d.enter()()
	d.paused = true
	return func() {
		defer d.enter()()
		for d.paused = false; d.queue.Len() > 0; {
			d.runFirst()
		}
	}
}

// Pending counts the copies and reductions that have yet to run.
func (d *Driver) Pending() int {
	defer d.enter()()
	return d.queue.Len()
}

// check returns the error of a call after whose failure nothing can be waited for, and so nothing may run.
func (d *Driver) check(call Call) error {
	d.broken = cmp.Or(d.broken, d.errors[call])
	for d.broken != nil && d.queue.Len() > 0 {
		d.queue.Pop().count(-1)
	}
	return d.broken
}

func (d *Driver) newEvent(fired func() bool) accel.Event {
	d.handles++
	d.events[accel.Event(d.handles)] = fired
	return accel.Event(d.handles)
}

// Record implements accel.Driver.
func (d *Driver) Record() (accel.Event, error) {
	defer d.enter()()
	if err := d.check(Record); err != nil {
		return 0, err
	}
	last := d.ended + d.queue.Len()
	return d.newEvent(func() bool { return d.ended >= last }), nil
}

// Query implements accel.Driver.
func (d *Driver) Query(e accel.Event) (bool, error) {
	defer d.enter()()
	require(d.events[e] != nil, "Query of an event that was released, or never made")
	if err := d.check(Query); err != nil {
		return false, err
	}
	return d.events[e](), nil
}

// Release implements accel.Driver.
func (d *Driver) Release(e accel.Event) {
	defer d.enter()()
	require(d.events[e] != nil, "Release of an event that was released, or never made")
	delete(d.events, e)
}
