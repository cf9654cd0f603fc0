package device_test

import (
	"bytes"
	"math/rand/v2"
	"sync"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// noise has a prime length, so that no piece or chunk of a message looks like another.
var noise = sync.OnceValue(func() []byte {
	random, data := rand.New(rand.NewPCG(ranktest.Seed, 1)), make([]byte, 65521)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
})

// blank is the salt of a buffer that has yet to receive, or that has been overwritten.
const blank = 0

// cycle returns n elements of a source that repeats, from a place that the salt chooses.
func cycle[T any](source []T, salt, n int) []T {
	data := make([]T, n)
	for filled := copy(data, source[salt*7919%len(source):]); filled < n; {
		filled += copy(data[filled:], source)
	}
	return data
}

func message(salt, size int) []byte { return cycle(noise(), salt, size) }

func bytesOf[T any](s []T) []byte { return datatype.Slice(s).Extent() }

// A placement says where a buffer lies.
type placement struct{ onDevice, strided bool }

var (
	onHost, onDevice               = placement{}, placement{onDevice: true}
	stridedOnHost, stridedOnDevice = placement{strided: true}, placement{onDevice: true, strided: true}

	placements = []placement{onHost, onDevice, stridedOnHost, stridedOnDevice}
)

func (p placement) String() string {
	name := "host"
	if p.onDevice {
		name = "device"
	}
	if p.strided {
		return "strided " + name
	}
	return name
}

// margin is how many elements lie before and after a buffer's data, and in each of its gaps.
const margin = 3

// memory is an allocation with n elements of data, in blocks, between margins that nothing may change.
type memory[T any] struct {
	r *rank
	placement
	n, block int
	host     []T
	array    device.Array[T]
}

// lay puts data in new memory. block divides its length, and matters only to a strided placement.
func lay[T any](r *rank, p placement, data []T, block int) *memory[T] {
	r.Helper()
	m := &memory[T]{r: r, placement: p, n: len(data), block: max(block, 1)}
	if image := m.image(data); p.onDevice {
		var err error
		m.array, err = device.Alloc[T](r.device, len(image))
		r.Must(err)
		r.Must(m.array.Write(r.Ctx, image))
	} else {
		m.host = image
	}
	return m
}

// flat is lay for a message in one piece.
func (r *rank) flat(p placement, salt, size int) *memory[byte] {
	r.Helper()
	return lay(r, p, message(salt, size), 1)
}

// index returns where the block that begins with an element of the data lies.
func (m *memory[T]) index(element int) int {
	if m.strided {
		element += element / m.block * margin
	}
	return margin + element
}

func (m *memory[T]) image(data []T) []T {
	image := datatype.Cast[T](bytes.Repeat([]byte{0xa5}, (m.index(m.n)+margin)*datatype.Slice(data).ElementSize()))
	if !m.strided {
		copy(image[margin:], data)
	}
	for i := 0; m.strided && i < m.n; i += m.block {
		copy(image[m.index(i):], data[i:i+m.block])
	}
	return image
}

// part describes n elements of the data from start on. If it is strided, they are whole blocks.
func (m *memory[T]) part(start, n int) ft.Buffer {
	count, block, stride := 1, n, n
	if m.strided {
		count, block, stride = n/m.block, m.block, m.block+margin
	}
	if m.onDevice {
		return m.array.Slice(m.index(start), m.array.Len()).Strided(count, block, stride)
	}
	return ft.Strided(m.host[m.index(start):], count, block, stride)
}

func (m *memory[T]) buffer() ft.Buffer { return m.part(0, m.n) }

func (m *memory[T]) write(data []T) {
	m.r.Helper()
	if m.onDevice {
		m.r.Must(m.array.Write(m.r.Ctx, m.image(data)))
	} else {
		copy(m.host, m.image(data))
	}
}

// read returns all of the allocation.
func (m *memory[T]) read() []T {
	m.r.Helper()
	if !m.onDevice {
		return m.host
	}
	image := make([]T, m.array.Len())
	m.r.Must(m.array.Read(m.r.Ctx, image))
	return image
}

// verify ends the rank unless the memory has these bits, and its margins and gaps are untouched.
func (m *memory[T]) verify(what string, data []T) {
	m.r.Helper()
	sameBits(m.r, what+", in "+m.String()+" memory", m.read(), m.image(data))
}

func sameBits[T any](r *rank, what string, got, want []T) {
	r.Helper()
	if bytes.Equal(bytesOf(got), bytesOf(want)) {
		return
	}
	for i := range min(len(got), len(want)) {
		if a, b := bytesOf(got[i:i+1]), bytesOf(want[i:i+1]); !bytes.Equal(a, b) {
			r.Fatalf("%s: element %d of %d is %v (bytes %x), want %v (bytes %x)", what, i, len(got), got[i], a, want[i], b)
		}
	}
	r.Fatalf("%s: %d elements, want %d", what, len(got), len(want))
}

// free fails if an operation still uses the memory.
func (m *memory[T]) free() {
	m.r.Helper()
	m.r.Must(m.array.Free())
}

// finish is verify and free.
func (m *memory[T]) finish(what string, data []T) {
	m.r.Helper()
	m.verify(what, data)
	m.free()
}

func allocationOf[T any](a device.Array[T]) accel.Allocation {
	x, _ := accel.Array(a).Extent() // one in error has none
	return x.Place().Allocation
}

// awaitHeld waits until the gate holds back a copy to or from the memory.
func (m *memory[T]) awaitHeld(what string) {
	m.r.Helper()
	m.r.Eventually("a copy for "+what, func() bool { return m.r.gate.holds(allocationOf(m.array)) })
}
