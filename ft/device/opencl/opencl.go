// Package opencl opens a [device.Device] through OpenCL 1.2 or later, and gives a program the handles that it needs
// to run its own kernels on the device's arrays.
//
// The package needs no cgo, and loads the OpenCL library only when a device is opened. Importing it makes a
// program dynamically linked. A [device.Stream] is a cl_command_queue of the device's context. As in C, a handle
// that is neither null nor a live OpenCL object cannot be checked.
package opencl

import (
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/device/internal/cl"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// Open opens a device in a new context. Devices are counted from 0 over all platforms, GPUs first.
func Open(index int) (*device.Device, error) {
	driver, err := cl.Open(index)
	if err != nil {
		return nil, bridge.Error("opencl.Open", -1, err)
	}
	return (*device.Device)(accel.Open(driver, accel.Config{})), nil
}

// Attach opens the device of a queue, for a program that has its own context. The queue becomes the default stream.
// The Device retains the queue and its context until Close.
func Attach(queue device.Stream) (*device.Device, error) {
	driver, err := cl.Attach(accel.Stream(queue))
	if err != nil {
		return nil, bridge.Error("opencl.Attach", -1, err)
	}
	return (*device.Device)(accel.Open(driver, accel.Config{})), nil
}

// Context returns the device's cl_context, or zero unless it is an open OpenCL device.
func Context(d *device.Device) uintptr {
	context, _ := handles(d)
	return context
}

// Queue returns the device's default stream, which is what Stream 0 means, or zero unless it is an open OpenCL device.
func Queue(d *device.Device) device.Stream {
	_, queue := handles(d)
	return device.Stream(queue)
}

// Mem returns the cl_mem that holds an array, and where in that the array begins. It returns zeros unless the array
// lies in live memory of an OpenCL device.
func Mem[T any](a device.Array[T]) (mem uintptr, byteOffset int) {
	x, _ := accel.Array(a).Extent() // one that is in error has no device
	if driverOf((*device.Device)(x.Device())) == nil || x.Check() != nil {
		return 0, 0
	}
	p := x.Place()
	return p.Handle, p.Offset
}

// Wrap describes the first n elements of a buffer that the program has made in the device's context. The program
// still owns the buffer, and releases it after the array's Free or the device's Close.
func Wrap[T any](d *device.Device, mem uintptr, n int) (device.Array[T], error) {
	if Context(d) == 0 {
		return device.Array[T]{}, bridge.Error("opencl.Wrap", -1, fault.Invalid("the device is not an open OpenCL device"))
	}
	a, err := accel.NewArray[T](n, func(size int) (accel.Extent, error) {
		return (*accel.Device)(d).Wrap(func() (accel.Allocation, error) { return driverOf(d).Inspect(mem, size) })
	})
	return device.Array[T](a), bridge.Error("opencl.Wrap", -1, err)
}

// driverOf returns nil for a device that is not OpenCL's.
func driverOf(d *device.Device) *cl.Driver {
	if d == nil {
		return nil
	}
	driver, _ := (*accel.Device)(d).Driver().(*cl.Driver)
	return driver
}

func handles(d *device.Device) (uintptr, accel.Stream) {
	if driver := driverOf(d); driver != nil {
		return driver.Handles()
	}
	return 0, 0
}
