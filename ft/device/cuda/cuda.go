// Package cuda opens NVIDIA GPUs for package device. It loads libcuda.so.1, of CUDA 12 or later, and needs neither cgo
// nor the toolkit. Importing it makes a program dynamically linked.
//
// It uses a GPU's primary context, as CUDA's runtime does. The zero [device.Stream] is the legacy default stream.
package cuda

import (
	"cmp"
	"reflect"

	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/device/internal/cu"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/host/env"
	"github.com/muster-ft/muster/internal/mpi/bridge"
)

// Open opens the GPU with an ordinal, counted among those that the process sees. With MUSTER_CUDA_SHARING=1, the
// ranks of a host copy straight from each other's GPU memory.
func Open(ordinal int) (*device.Device, error) {
	var driver *cu.Driver
	shares, err := sharing()
	if err == nil {
		driver, err = cu.Open(ordinal)
	}
	if err != nil {
		return nil, bridge.Error("cuda.Open", -1, err)
	}
	return (*device.Device)(accel.Open(driver, accel.Config{Private: !shares})), nil
}

const sharingVariable = "MUSTER_CUDA_SHARING"

// sharing is off by default until a real GPU has shown that memory outlives an owner that is killed.
func sharing() (bool, error) {
	on, err := env.ParseSwitch(cmp.Or(env.Get(sharingVariable), "0"))
	if err != nil {
		return false, fault.Invalid("%s: %v", sharingVariable, err)
	}
	return on, nil
}

func driverOf(d *accel.Device) (driver *cu.Driver) {
	if d != nil {
		driver, _ = d.Driver().(*cu.Driver)
	}
	return driver
}

// Context returns a device's CUcontext, or zero if it is not a GPU that Open returned.
func Context(d *device.Device) uintptr {
	if driver := driverOf((*accel.Device)(d)); driver != nil {
		return driver.Context()
	}
	return 0
}

// Pointer returns the CUdeviceptr of an array's first element, or zero if the array is not usable memory of a GPU.
func Pointer[T any](a device.Array[T]) uintptr {
	x, _ := accel.Array(a).Extent() // one that is in error has no device
	if driverOf(x.Device()) == nil || x.Check() != nil {
		return 0
	}
	return x.Place().Address + uintptr(x.Place().Offset)
}

// Wrap describes n elements that the program has allocated on the GPU by itself, and keeps until the array's Free.
// Other ranks cannot read such memory directly, so its messages pass through the host.
func Wrap[T any](d *device.Device, pointer uintptr, n int) (device.Array[T], error) {
	inner := (*accel.Device)(d)
	a, err := accel.NewArray[T](n, func(size int) (accel.Extent, error) {
		driver := driverOf(inner)
		if driver == nil {
			return accel.Extent{}, fault.Invalid("the device did not come from cuda.Open")
		}
		if t := reflect.TypeFor[T](); pointer%uintptr(t.Align()) != 0 {
			return accel.Extent{}, fault.Invalid("%#x is not aligned for %v", pointer, t)
		}
		return inner.Wrap(func() (accel.Allocation, error) { return driver.Inspect(pointer, size) })
	})
	return device.Array[T](a), bridge.Error("cuda.Wrap", -1, err)
}
