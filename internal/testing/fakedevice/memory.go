package fakedevice

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/host/sys"
)

// ShareableBytes is the size from which an allocation can be exported.
const ShareableBytes = 256 << 10

// block is an allocation. Its data lies elsewhere than at its addresses, which nobody may touch.
type block struct {
	accel.Allocation
	addresses, data []byte
	file            *os.File // nil unless it is Shareable
	imported        bool
	pending         int // tasks and kernels that use it
}

func anonymous(size, protection int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, protection, unix.MAP_PRIVATE|unix.MAP_ANON)
}

const readWrite = unix.PROT_READ | unix.PROT_WRITE

// Alloc implements accel.Driver.
func (d *Driver) Alloc(size int) (accel.Allocation, error) {
	defer d.enter()()
	require(size > 0, "an allocation of no bytes")
	if err := d.errors[Alloc]; err != nil {
		return accel.Allocation{}, err
	}
	var b block
	var err error
	if size < ShareableBytes {
		b.data, err = anonymous(size, readWrite)
	} else if b.file, err = newFile(); err == nil {
		if err = b.file.Truncate(int64(size)); err == nil {
			b.data, err = unix.Mmap(int(b.file.Fd()), 0, size, readWrite, unix.MAP_SHARED)
		}
	}
	return d.add(&b, err)
}

// add gives addresses to a block, unless there was an error in making it.
func (d *Driver) add(b *block, err error) (accel.Allocation, error) {
	if err == nil {
		b.addresses, err = anonymous(len(b.data), unix.PROT_NONE)
	}
	if err != nil {
		b.release()
		return accel.Allocation{}, errors.Join(accel.ErrNoMemory, err)
	}
	d.handles++
	b.Allocation = accel.Allocation{
		Address: uintptr(unsafe.Pointer(&b.addresses[0])), Handle: d.handles, Size: len(b.data), Shareable: b.file != nil,
	}
	d.blocks[b.Handle] = b
	return b.Allocation, nil
}

func (b *block) release() {
	for _, memory := range [][]byte{b.addresses, b.data} {
		if memory != nil {
			sys.Unmap(memory)
		}
	}
	if b.file != nil {
		_ = b.file.Close() // nothing is to be kept of it
	}
}

func (d *Driver) find(a accel.Allocation) *block {
	b := d.blocks[a.Handle]
	require(b != nil && b.Allocation == a, "an allocation that was freed, or never made")
	return b
}

// Free implements accel.Driver.
func (d *Driver) Free(a accel.Allocation) {
	defer d.enter()()
	b := d.find(a)
	require(b.pending == 0, "Free with a copy pending")
	delete(d.blocks, a.Handle)
	b.release()
}

// Allocations counts those that have not been freed, imported ones too.
func (d *Driver) Allocations() int {
	defer d.enter()()
	return len(d.blocks)
}

// Pin implements accel.Driver.
func (d *Driver) Pin(size int) ([]byte, error) {
	defer d.enter()()
	if err := d.errors[Pin]; err != nil {
		return nil, err
	}
	memory, err := anonymous(size, readWrite)
	if err == nil {
		d.pinned = append(d.pinned, memory)
	}
	return memory, err
}

// Export implements accel.Sharer.
func (d *Driver) Export(a accel.Allocation) (int, error) {
	defer d.enter()()
	b := d.find(a)
	require(b.Shareable, "Export of an allocation that is not Shareable")
	if err := d.errors[Export]; err != nil {
		return -1, err
	}
	return unix.FcntlInt(b.file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

// Import implements accel.Sharer.
func (d *Driver) Import(fd, size int) (accel.Allocation, error) {
	defer d.enter()()
	var stat unix.Stat_t
	require(unix.Fstat(fd, &stat) == nil, "Import of a closed descriptor")
	if err := d.errors[Import]; err != nil {
		return accel.Allocation{}, err
	} else if stat.Size != int64(size) {
		return accel.Allocation{}, errors.New("the allocation has another size")
	}
	data, err := unix.Mmap(fd, 0, size, unix.PROT_READ, unix.MAP_SHARED)
	return d.add(&block{data: data, imported: true}, err)
}
