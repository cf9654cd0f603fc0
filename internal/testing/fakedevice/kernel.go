package fakedevice

import (
	"cmp"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

// NoStream is the one stream that the device does not have.
const NoStream = ^accel.Stream(0)

// kernel is a fill on a caller's stream.
type kernel struct {
	block           *block
	value           byte
	released, ended bool
}

// Block queues on a caller's stream a fill of an allocation, which does not run until release.
func (d *Driver) Block(s accel.Stream, a accel.Allocation, value byte) (release func(), err error) {
	defer d.enter()()
	k := &kernel{block: d.find(a), value: value}
	k.block.pending++
	d.kernels[s] = append(d.kernels[s], k)
	return func() {
		defer d.enter()()
		for k.released = true; len(d.kernels[s]) > 0 && d.kernels[s][0].released; d.kernels[s] = d.kernels[s][1:] {
			d.kernels[s][0].run()
		}
	}, nil
}

func (k *kernel) run() {
	data := k.block.data
	data[0] = k.value
	for filled := 1; filled < len(data); {
		filled += copy(data[filled:], data[:filled])
	}
	k.block.pending--
	k.ended = true
}

// Mark implements accel.Driver. Half of the time it takes an idle stream to be busy for a moment.
func (d *Driver) Mark(s accel.Stream) (accel.Event, error) {
	defer d.enter()()
	switch kernels, err := d.kernels[s], cmp.Or(d.broken, d.errors[Mark]); {
	case err != nil:
		return 0, err
	case s == NoStream:
		return 0, fault.Invalid("the device has no such stream")
	case len(kernels) > 0:
		return d.newEvent(func() bool { return kernels[len(kernels)-1].ended }), nil
	case d.random.IntN(2) == 0:
		return 0, nil
	}
	due := time.Now().Add(d.delay())
	return d.newEvent(func() bool { return time.Now().After(due) }), nil
}
