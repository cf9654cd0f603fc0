// Package device makes the memory of an accelerator a kind of [ft.Buffer], for messages, collectives and
// checkpoints. A driver's package, opencl or cuda, opens the [Device].
//
// An operation uses a buffer once the work that was on its [Stream] when the operation began has ended. When the
// operation has completed, even with an error, the device no longer touches the buffer on its behalf.
//
// A device that fails takes its rank out of the job, and no other. That rank's calls return an error that is both
// [ErrFailed] and [ft.ErrFenced], and its peers see [ft.ErrProcFailed].
package device

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

var (
	// ErrFailed means that a device has reported an error or has stopped copying. It cannot be used again.
	ErrFailed = fault.ErrDevice
	// ErrNoMemory means that a device has no room for an allocation. It can still be used.
	ErrNoMemory = accel.ErrNoMemory
)

// A Device is an open accelerator. It belongs to no job, and holds 32 MiB of pinned host memory.
type Device accel.Device

// A Stream is a queue of the program's work on a device: a CUstream or a cl_command_queue. Zero is the driver's
// default one.
type Stream uintptr

var errNotOpen = fault.Invalid("the device is nil, or did not come from a driver")

func (d *Device) open() (*accel.Device, error) {
	if inner := (*accel.Device)(d); inner != nil && inner.Driver() != nil {
		return inner, nil
	}
	return nil, errNotOpen
}

// String names the driver and the device.
func (d *Device) String() string {
	inner, err := d.open()
	if err != nil {
		return "no device"
	}
	return inner.Driver().Name()
}

// Close frees the device's arrays and all else that it holds. It fails with [ft.ErrInvalid] while an operation
// uses any of them.
func (d *Device) Close() error {
	inner, err := d.open()
	if err == nil {
		err = inner.Close()
	}
	return wrap("Device.Close", err)
}

func wrap(op string, err error) error { return bridge.Error(op, -1, err) }
