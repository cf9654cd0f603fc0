package cl

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

// maxUnrecorded bounds the events that the driver holds.
const maxUnrecorded = 64

// started keeps a copy's event for Record. A marker that does not name the copy need not report its failure.
func (d *Driver) started(event accel.Event, err error) error {
	if err != nil {
		return err
	}
	if d.unrecorded = append(d.unrecorded, event); len(d.unrecorded) < maxUnrecorded {
		return nil
	}
	return d.started(d.join())
}

// join replaces the unrecorded events with one.
func (d *Driver) join() (accel.Event, error) {
	if len(d.unrecorded) == 1 {
		event := d.unrecorded[0]
		d.unrecorded = d.unrecorded[:0]
		return event, nil
	}
	defer d.forgetCopies()
	return clEnqueueMarkerWithWaitList.enqueue(d.unrecorded, d.copies)
}

func (d *Driver) forgetCopies() {
	for _, event := range d.unrecorded {
		d.Release(event)
	}
	d.unrecorded = d.unrecorded[:0]
}

// Record implements accel.Driver.
func (d *Driver) Record() (accel.Event, error) {
	d.mu.Lock()
	event, err := d.join()
	d.mu.Unlock()
	if err != nil {
		return 0, err
	}
	return d.flush(d.copies, event)
}

// flush submits a queue's commands, without which their events might never fire.
func (d *Driver) flush(queue uintptr, event accel.Event) (accel.Event, error) {
	if err := clFlush.call(queue); err != nil {
		d.Release(event)
		return 0, err
	}
	return event, nil
}

// Mark implements accel.Driver.
func (d *Driver) Mark(s accel.Stream) (accel.Event, error) {
	queue, err := d.queueOf(s)
	if err != nil {
		return 0, err
	}
	event, err := clEnqueueMarkerWithWaitList.enqueue(nil, queue)
	if err == nil {
		event, err = d.flush(queue, event)
	}
	if err != nil {
		return 0, err
	}
	if fired, err := d.Query(event); fired || err != nil {
		d.Release(event)
		return 0, err
	}
	return event, nil
}

func (d *Driver) queueOf(s accel.Stream) (uintptr, error) {
	queue := cmp.Or(uintptr(s), d.queue)
	if queue == d.queue {
		return queue, nil
	}
	context, err := contextOf(queue)
	if err == nil && context != d.context {
		err = fault.Invalid("the stream belongs to another OpenCL context")
	}
	return queue, err
}

func contextOf(queue uintptr) (uintptr, error) {
	context, err := info[uintptr](clGetCommandQueueInfo, queue, queueContext)
	if err != nil {
		return 0, fault.Invalid("%#x is not a cl_command_queue: %v", queue, err)
	}
	return context, nil
}

// Query implements accel.Driver.
func (d *Driver) Query(event accel.Event) (bool, error) {
	state, err := info[int32](clGetEventInfo, uintptr(event), eventStatus)
	if err == nil && state < 0 {
		err = fmt.Errorf("%s reports that a command has failed: %w", clGetEventInfo.name, status(state))
	}
	return err == nil && state == complete, err
}

// Release implements accel.Driver.
func (d *Driver) Release(event accel.Event) {
	_ = clReleaseEvent.call(uintptr(event)) // nothing could be done about it
}

// Block is for tests. It puts on a caller's stream a fill of an allocation, which waits until release is first called.
func (d *Driver) Block(s accel.Stream, a accel.Allocation, value byte) (release func(), err error) {
	queue, err := d.queueOf(s)
	if err != nil {
		return nil, err
	}
	gate, err := clCreateUserEvent.create(d.context)
	if err != nil {
		return nil, err
	}
	release = sync.OnceFunc(func() {
		_ = clSetUserEventStatus.call(gate, complete) // fails only the second time
		d.Release(accel.Event(gate))
	})
	event, err := fill(queue, a, value, accel.Event(gate))
	if err == nil {
		event, err = d.flush(queue, event)
	}
	if err != nil {
		release()
		return nil, err
	}
	d.Release(event)
	return release, nil
}
