// Package cl is the driver for OpenCL 1.2 and later. It loads the library when a device is opened, without cgo.
package cl

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

// Driver is an accel.Driver. An Allocation's Handle is a cl_mem, and a Stream a cl_command_queue.
type Driver struct {
	name    string
	context uintptr
	queue   uintptr // the default stream
	copies  uintptr
	setup   uintptr // for allocations, which may fail without harm to the copies
	closed  atomic.Bool

	mu         sync.Mutex
	unrecorded []accel.Event // of the copies since the last Record
	pins       []pin
}

var _ accel.Driver = (*Driver)(nil)

// Open opens a device in a new context. Devices are counted over all platforms, GPUs first.
func Open(index int) (*Driver, error) {
	defer keepSignals()()
	all, err := devices()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= len(all) {
		return nil, fault.Invalid("there is no OpenCL device %d, since this machine has %d", index, len(all))
	}
	platform, err := info[uintptr](clGetDeviceInfo, all[index], devicePlatform)
	if err != nil {
		return nil, err
	}
	d := &Driver{}
	if d.context, err = createContext(platform, all[index]); err != nil {
		return nil, err
	}
	return d.start(all[index])
}

// Attach opens the device of a queue in the queue's context. The queue becomes the default stream.
func Attach(queue accel.Stream) (*Driver, error) {
	if queue == 0 {
		return nil, fault.Invalid("the command queue is null")
	}
	if err := load(); err != nil {
		return nil, err
	}
	context, err := contextOf(uintptr(queue))
	if err != nil {
		return nil, err
	}
	device, err := info[uintptr](clGetCommandQueueInfo, uintptr(queue), queueDevice)
	if err == nil {
		err = clRetainContext.call(context)
	}
	if err != nil {
		return nil, err
	}
	d := &Driver{context: context}
	if err := clRetainCommandQueue.call(uintptr(queue)); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.queue = uintptr(queue)
	return d.start(device)
}

// start makes the queues that the driver lacks, or closes it.
func (d *Driver) start(device uintptr) (*Driver, error) {
	name, err := deviceNameOf(device)
	d.name = "opencl:" + name
	for _, queue := range []*uintptr{&d.queue, &d.copies, &d.setup} {
		if err == nil && *queue == 0 {
			*queue, err = clCreateCommandQueue.create(d.context, device, 0)
		}
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func devices() ([]uintptr, error) {
	if err := load(); err != nil {
		return nil, err
	}
	platforms, err := clGetPlatformIDs.list()
	if err != nil && !errors.Is(err, platformNotFound) {
		return nil, err
	}
	var gpus, others []uintptr
	for _, platform := range platforms {
		// One vendor's broken installation must not hide another's devices.
		found, failure := clGetDeviceIDs.list(platform, deviceTypeAll)
		if failure != nil {
			err = failure
			continue
		}
		for _, device := range found {
			if kind, err := info[uintptr](clGetDeviceInfo, device, deviceType); err == nil && kind&deviceTypeGPU != 0 {
				gpus = append(gpus, device)
			} else {
				others = append(others, device)
			}
		}
	}
	switch all := append(gpus, others...); {
	case len(all) > 0:
		return all, nil
	case err != nil:
		return nil, fmt.Errorf("this machine has no OpenCL device: %w", err)
	}
	return nil, errors.New("this machine has no OpenCL device")
}

// Name implements accel.Driver.
func (d *Driver) Name() string { return d.name }

// Handles returns the context and the default stream, or zeros after Close.
func (d *Driver) Handles() (context uintptr, queue accel.Stream) {
	if d.closed.Load() {
		return 0, 0
	}
	return d.context, accel.Stream(d.queue)
}

// Close implements accel.Driver. It waits for no queue: OpenCL keeps an object until its commands have ended.
func (d *Driver) Close() error {
	if d.closed.Swap(true) {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forgetCopies()
	var errs []error
	for _, p := range d.pins {
		errs = append(errs, d.unpin(p))
	}
	for _, queue := range []uintptr{d.queue, d.copies, d.setup} {
		if queue != 0 {
			errs = append(errs, clReleaseCommandQueue.call(queue))
		}
	}
	return errors.Join(append(errs, clReleaseContext.call(d.context))...)
}
