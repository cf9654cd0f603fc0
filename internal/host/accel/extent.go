package accel

import (
	"iter"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// Extent is data in one Memory, or on the host: in one piece, or in equal blocks at a stride.
type Extent struct {
	memory *Memory // nil on the host
	host   []byte
	geometry
	stream Stream
	use    *use // between Begin and End
}

// geometry places size bytes. They follow each other from offset on, unless block is set. The first then lies skip
// bytes into the block at offset.
type geometry struct{ offset, size, block, stride, skip int }

// Host describes host memory.
func Host(memory []byte) Extent { return Extent{host: memory, geometry: geometry{size: len(memory)}} }

// Of returns the extent of a buffer that is OnDevice.
func Of(b datatype.Buffer) Extent { return b.Residence().(Extent) }

// Size returns the bytes of data, without the gaps.
func (x Extent) Size() int { return x.size }

// Device returns the extent's device, or nil for host memory.
func (x Extent) Device() *Device {
	if x.memory == nil {
		return nil
	}
	return x.memory.device
}

// Flat reports an extent with no gaps.
func (x Extent) Flat() bool { return x.block == 0 }

// On returns the extent with the stream whose work must end before it is used.
func (x Extent) On(s Stream) Extent {
	x.stream = s
	return x
}

// Part returns the data from start up to end.
func (x Extent) Part(start, end int) Extent {
	x.size = end - start
	if x.Flat() {
		x.offset += start
	} else {
		start += x.skip
		x.offset, x.skip = x.offset+start/x.block*x.stride, start%x.block
	}
	return x
}

// Strided returns count blocks of a flat extent that holds them.
func (x Extent) Strided(count, block, stride int) Extent {
	x.size = count * block
	if count > 1 && stride > block {
		x.block, x.stride = block, stride
	}
	return x
}

// Addresses returns those of a flat extent on a device. They must not be touched.
func (x Extent) Addresses() []byte {
	if x.memory == nil {
		return nil
	}
	return Addresses(x.memory.Address, x.memory.Size)[x.offset:][:x.size]
}

// Bytes describes a flat extent on a device as a buffer.
func (x Extent) Bytes() datatype.Buffer { return datatype.Resident(datatype.Bytes(x.Addresses()), x) }

// Place returns where the data begins.
func (x Extent) Place() Place {
	p := Place{Host: x.host, Offset: x.offset + x.skip, Pitch: x.stride}
	if x.memory != nil {
		p.Allocation = x.memory.Allocation
	}
	return p
}

// row returns how many bytes lie together at the start.
func (g geometry) row() int {
	if g.block == 0 {
		return g.size
	}
	return min(g.size, g.block-g.skip)
}

// Aligned reports that a copy between two extents takes at most three calls of the driver.
func Aligned(a, b Extent) bool { return a.Flat() || b.Flat() || a.block == b.block && a.skip == b.skip }

// rects cuts a copy between extents of one size into the driver's calls.
func rects(to, from Extent) iter.Seq[Rect] {
	return func(yield func(Rect) bool) {
		for to.size > 0 {
			r := Rect{To: to.Place(), From: from.Place(), Width: min(to.row(), from.row()), Rows: 1}
			if r.Width == max(to.block, from.block) {
				r.Rows = to.size / r.Width
			}
			r.To.Pitch, r.From.Pitch = max(r.To.Pitch, r.Width), max(r.From.Pitch, r.Width)
			if !yield(r) {
				return
			}
			to, from = to.Part(r.Width*r.Rows, to.size), from.Part(r.Width*r.Rows, from.size)
		}
	}
}
