package cu

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

// Only memory from cuMemCreate is shared, because it lasts until its last mapping has gone, whatever becomes of its
// owner. Reading the memory of cuIpcOpenMemHandle after its owner has freed it is undefined. An allocation's Handle is
// set if it is of the first kind.

// shareFrom is the least that is worth a whole unit of such memory, which is 2 MiB.
const shareFrom = 256 << 10

func (d *Driver) properties() *allocationProperties {
	return &allocationProperties{kind: pinnedAllocation, handleTypes: byDescriptor, location: location{onDevice, d.ordinal}}
}

func (d *Driver) rounded(size int) int {
	return (size + d.granularity - 1) / d.granularity * d.granularity
}

func (d *Driver) Alloc(size int) (accel.Allocation, error) {
	a := accel.Allocation{Size: size, Shareable: size >= shareFrom && d.granularity > 0}
	err := d.do(func() (err error) {
		// Where shareable memory is refused, the ordinary kind gives the better account of why.
		if a.Shareable {
			a.Shareable = api.MemCreate(&a.Handle, d.rounded(size), d.properties(), 0) == 0 && d.mapHandle(&a, readWrite) == nil
		}
		if !a.Shareable {
			a.Handle = 0
			if err = api.MemAlloc(&a.Address, size).of("cuMemAlloc"); err != nil {
				return err
			}
		}
		if err = api.MemsetD8Async(a.Address, 0, size, d.zeroing).of("cuMemsetD8Async"); err == nil {
			err = api.StreamSynchronize(d.zeroing).of("cuStreamSynchronize")
		}
		if err != nil {
			d.Free(a)
		}
		return err
	})
	return a, err
}

// mapHandle gives an allocation its address, or else releases its handle.
func (d *Driver) mapHandle(a *accel.Allocation, access int32) error {
	size := d.rounded(a.Size)
	err := api.MemAddressReserve(&a.Address, size, d.granularity, 0, 0).of("cuMemAddressReserve")
	if err == nil {
		if err = api.MemMap(a.Address, size, 0, a.Handle, 0).of("cuMemMap"); err == nil {
			err = api.MemSetAccess(a.Address, size, &accessDescriptor{location{onDevice, d.ordinal}, access}, 1).of("cuMemSetAccess")
			if err == nil {
				return nil
			}
			api.MemUnmap(a.Address, size)
		}
		api.MemAddressFree(a.Address, size)
	}
	api.MemRelease(a.Handle)
	return err
}

func (d *Driver) Free(a accel.Allocation) {
	d.cleanUp(func() {
		if a.Handle == 0 {
			api.MemFree(a.Address)
			return
		}
		// The program's kernels may still use its own memory, and cuMemFree would wait for them too.
		if a.Shareable {
			api.CtxSynchronize()
		}
		// A device that has failed may refuse to unmap, and addresses that are mapped must not be freed.
		if api.MemUnmap(a.Address, d.rounded(a.Size)) == 0 {
			api.MemAddressFree(a.Address, d.rounded(a.Size))
		}
		api.MemRelease(a.Handle)
	})
}

func (d *Driver) Export(a accel.Allocation) (int, error) {
	var fd int32
	err := d.do(func() error {
		return api.MemExportToShareableHandle(&fd, a.Handle, byDescriptor, 0).of("cuMemExportToShareableHandle")
	})
	return int(fd), err
}

func (d *Driver) Import(fd, size int) (accel.Allocation, error) {
	a := accel.Allocation{Size: size}
	if d.granularity == 0 {
		return a, errors.ErrUnsupported
	}
	err := d.do(func() error {
		if err := api.MemImportFromShareableHandle(&a.Handle, fd, byDescriptor).of("cuMemImportFromShareableHandle"); err != nil {
			return err
		}
		return d.mapHandle(&a, readOnly)
	})
	return a, err
}

func (d *Driver) Pin(size int) ([]byte, error) {
	var address uintptr
	if err := d.do(func() error { return api.MemHostAlloc(&address, size, 0).of("cuMemHostAlloc") }); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pinned = append(d.pinned, address)
	return accel.Addresses(address, size), nil
}

// Inspect checks that a range of the program's is memory of this GPU.
func (d *Driver) Inspect(address uintptr, size int) (accel.Allocation, error) {
	// The attributes of 32 bits fill the low half.
	var memoryType, ordinal, start, length uintptr
	attributes := [...]int32{pointerMemoryType, pointerOrdinal, pointerRangeStart, pointerRangeSize}
	values := [...]*uintptr{&memoryType, &ordinal, &start, &length}
	err := d.do(func() error {
		return api.PointerGetAttributes(uint32(len(values)), &attributes[0], &values[0], address).of("cuPointerGetAttributes")
	})
	switch {
	case err != nil || memoryType != deviceMemory:
		err = errors.Join(fault.Invalid("%#x is not an address in a GPU's memory", address), err)
	case int32(ordinal) != d.ordinal:
		err = fault.Invalid("%#x is on GPU %d, and not on GPU %d", address, int32(ordinal), d.ordinal)
	case uintptr(size) > start+length-address:
		err = fault.Invalid("the allocation has %d bytes from %#x, and not %d", start+length-address, address, size)
	}
	return accel.Allocation{Address: address, Size: size}, err
}
