package cl

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/muster-ft/muster/internal/host/accel"
)

var clCreateSubBuffer = declare("clCreateSubBuffer")

func TestASubBufferHasItsParentsAddresses(t *testing.T) {
	d := open(t)
	whole, data := alloc(t, d, 1<<16), noise(1<<16, 4)
	write(t, d, whole, data)
	const offset, size, byRegion = 4096, 100, 0x1220
	mem, err := clCreateSubBuffer.create(whole.Handle, 0, byRegion, uintptr(unsafe.Pointer(&[2]int{offset, size})))
	check(t, err)
	defer d.Free(accel.Allocation{Handle: mem})
	part, err := d.Inspect(mem, size)
	check(t, err)
	if part.Address != whole.Address+offset {
		t.Errorf("the part is at %#x, and the whole at %#x", part.Address, whole.Address)
	}
	if !bytes.Equal(read(t, d, part), data[offset:][:size]) {
		t.Error("wrong data")
	}
}
