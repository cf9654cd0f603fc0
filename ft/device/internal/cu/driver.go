// Package cu is the accel.Driver of NVIDIA's GPUs. It loads libcuda when it is first opened, and needs no cgo.
package cu

import (
	"cmp"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

// Driver is one GPU, in the primary context that CUDA's runtime uses too.
type Driver struct {
	name            string
	ordinal, device int32
	context         uintptr
	// Neither stream waits for the default one. New memory is zeroed on its own, so that no copy waits for that.
	copies, zeroing accel.Stream
	granularity     int // of shareable memory, or zero if there is none
	module          uintptr
	kernels         map[reduction]uintptr

	mu     sync.Mutex
	pinned []uintptr
}

// Open opens the GPU with an ordinal.
func Open(ordinal int) (*Driver, error) {
	var count int32
	if err := load(); err != nil {
		return nil, err
	} else if err := api.DeviceGetCount(&count).of("cuDeviceGetCount"); err != nil {
		return nil, err
	} else if ordinal < 0 || ordinal >= int(count) {
		return nil, fault.Invalid("there is no GPU %d: this process sees %d", ordinal, count)
	}
	d := &Driver{ordinal: int32(ordinal)}
	if err := api.DeviceGet(&d.device, d.ordinal).of("cuDeviceGet"); err != nil {
		return nil, err
	}
	if err := api.DevicePrimaryCtxRetain(&d.context, d.device).of("cuDevicePrimaryCtxRetain"); err != nil {
		return nil, err
	}
	if err := d.do(d.start); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Driver) start() error {
	var name [256]byte
	if d.attribute(attributeVirtualMemory) != 0 && d.attribute(attributeDescriptors) != 0 {
		api.MemGetAllocationGranularity(&d.granularity, d.properties(), 0) // zero if it fails
	}
	err := cmp.Or(
		api.DeviceGetName(&name[0], int32(len(name)), d.device).of("cuDeviceGetName"),
		api.StreamCreate(&d.copies, nonBlockingStream).of("cuStreamCreate"),
		api.StreamCreate(&d.zeroing, nonBlockingStream).of("cuStreamCreate"),
		d.loadKernels(),
	)
	d.name = "cuda: " + unix.ByteSliceToString(name[:])
	return err
}

// attribute is zero if the driver does not know it.
func (d *Driver) attribute(which int32) int {
	var value int32
	api.DeviceGetAttribute(&value, which, d.device)
	return int(value)
}

// do makes calls in the device's context, which is current for a thread. It leaves the program's own as it was.
func (d *Driver) do(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := api.CtxPushCurrent(d.context).of("cuCtxPushCurrent"); err != nil {
		return err
	}
	defer api.CtxPopCurrent(nil)
	return calls()
}

// cleanUp is do for calls that fail only on a device that has failed, which its copies report.
func (d *Driver) cleanUp(calls func()) { _ = d.do(func() error { calls(); return nil }) }

// Name implements accel.Driver, as do the methods below.
func (d *Driver) Name() string { return d.name }

// Context returns the CUcontext.
func (d *Driver) Context() uintptr { return d.context }

func address(p accel.Place) uintptr {
	if p.Host != nil {
		return datatype.Address(p.Host[p.Offset:])
	}
	return p.Address + uintptr(p.Offset)
}

func endOf(p accel.Place) copyEnd {
	if p.Host != nil {
		return copyEnd{memoryType: hostMemory, host: address(p), pitch: p.Pitch}
	}
	return copyEnd{memoryType: deviceMemory, device: address(p), pitch: p.Pitch}
}

func (d *Driver) Copy(r accel.Rect) error {
	return d.do(func() (err error) {
		// CUDA refuses a pitch above its limit, and within device memory it may refuse any that it did not choose itself.
		// If it is the device that has failed, the first row says so.
		if r.Rows > 1 && api.Memcpy2DAsync(&copy2D{endOf(r.From), endOf(r.To), r.Width, r.Rows}, d.copies) == 0 {
			return nil
		}
		for row := 0; row < r.Rows && err == nil; row++ {
			to, from := address(r.To)+uintptr(row*r.To.Pitch), address(r.From)+uintptr(row*r.From.Pitch)
			err = api.MemcpyAsync(to, from, r.Width, d.copies).of("cuMemcpyAsync")
		}
		return err
	})
}

func (d *Driver) Record() (e accel.Event, err error) {
	err = d.do(func() error { return record(&e, d.copies) })
	return e, err
}

func (d *Driver) Mark(s accel.Stream) (e accel.Event, err error) {
	err = d.do(func() error {
		if r := api.StreamQuery(s); r != notReady {
			return r.of("cuStreamQuery")
		}
		return record(&e, s)
	})
	return e, err
}

func record(e *accel.Event, s accel.Stream) error {
	err := api.EventCreate(e, untimedEvent).of("cuEventCreate")
	if err == nil {
		if err = api.EventRecord(*e, s).of("cuEventRecord"); err != nil {
			api.EventDestroy(*e)
		}
	}
	if err != nil {
		*e = 0
	}
	return err
}

// Query needs no current context: an event has its own.
func (d *Driver) Query(e accel.Event) (bool, error) {
	r := api.EventQuery(e)
	if r == notReady {
		return false, nil
	}
	return r == 0, r.of("cuEventQuery")
}

func (d *Driver) Release(e accel.Event) { d.cleanUp(func() { api.EventDestroy(e) }) }

func (d *Driver) Close() error {
	d.cleanUp(func() {
		for _, s := range [...]accel.Stream{d.copies, d.zeroing} {
			if s != 0 {
				api.StreamDestroy(s)
			}
		}
		for _, address := range d.pinned {
			api.MemFreeHost(address)
		}
		if d.module != 0 {
			api.ModuleUnload(d.module)
		}
	})
	return api.DevicePrimaryCtxRelease(d.device).of("cuDevicePrimaryCtxRelease")
}
