package cl

import (
	"cmp"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

func (d *Driver) createBuffer(flags uintptr, size int) (uintptr, error) {
	return clCreateBuffer.create(d.context, memReadWrite|flags, uintptr(size), 0)
}

// Alloc implements accel.Driver.
func (d *Driver) Alloc(size int) (accel.Allocation, error) {
	mem, err := d.createBuffer(0, size)
	if err != nil {
		return accel.Allocation{}, shortage(err)
	}
	a := accel.Allocation{Handle: mem, Size: size}
	if a.Address, err = reserve(mem, size); err == nil {
		// A device may find room for a buffer only at its first use, which is this.
		err = d.finish(fill(d.setup, a, 0))
	}
	if err != nil {
		d.Free(a)
		return accel.Allocation{}, shortage(err)
	}
	return a, nil
}

// finish waits for a command, and returns its own error rather than that of the wait.
func (d *Driver) finish(event accel.Event, err error) error {
	if err != nil {
		return err
	}
	defer d.Release(event)
	waited := await(event)
	_, err = d.Query(event)
	return cmp.Or(err, waited)
}

// Free implements accel.Driver.
func (d *Driver) Free(a accel.Allocation) {
	_ = clReleaseMemObject.call(a.Handle) // nothing could be done about it
}

// Inspect describes the first size bytes of a buffer that the program has made.
func (d *Driver) Inspect(mem uintptr, size int) (accel.Allocation, error) {
	if mem == 0 {
		return accel.Allocation{}, fault.Invalid("the cl_mem is null")
	}
	kind, err := info[int32](clGetMemObjectInfo, mem, memType)
	property := func(of, name uintptr) (value uintptr) {
		if err == nil {
			value, err = info[uintptr](clGetMemObjectInfo, of, name)
		}
		return value
	}
	context, flags, held := property(mem, memContext), property(mem, memFlags), property(mem, memSize)
	// A sub-buffer has its parent's addresses, so that an overlap with that or with another part is seen.
	whole, offset := cmp.Or(property(mem, memParent), mem), property(mem, memOffset)
	wholeSize := property(whole, memSize)
	switch {
	case err != nil:
		err = fault.Invalid("%#x is not a cl_mem: %v", mem, err)
	case kind != memObjectBuffer:
		err = fault.Invalid("the cl_mem is not a buffer")
	case context != d.context:
		err = fault.Invalid("the cl_mem belongs to another context")
	case flags&memHostLimits != 0:
		err = fault.Invalid("the cl_mem's flags forbid the host to read it or to write it")
	case int(held) < size:
		err = fault.Invalid("the array needs %d bytes, and the cl_mem has %d", size, held)
	}
	if err != nil {
		return accel.Allocation{}, err
	}
	address, err := reserve(whole, int(wholeSize))
	return accel.Allocation{Address: address + offset, Handle: mem, Size: size}, err
}

// pin is a buffer in host memory that stays mapped, which is how OpenCL gives out pinned memory.
type pin struct{ mem, address uintptr }

// Pin implements accel.Driver.
func (d *Driver) Pin(size int) ([]byte, error) {
	mem, err := d.createBuffer(memAllocHostPtr, size)
	if err != nil {
		return nil, shortage(err)
	}
	const blocking = 1
	address, err := clEnqueueMapBuffer.create(d.setup, mem, blocking, mapReadWrite, 0, uintptr(size), 0, 0, 0)
	if err != nil {
		return nil, errors.Join(shortage(err), clReleaseMemObject.call(mem))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pins = append(d.pins, pin{mem, address})
	return accel.Addresses(address, size), nil
}

// unpin goes behind the copies, since on a failed device one may still use the memory.
func (d *Driver) unpin(p pin) error {
	return errors.Join(clEnqueueUnmapMemObject.call(d.copies, p.mem, p.address, 0, 0, 0), clReleaseMemObject.call(p.mem))
}
