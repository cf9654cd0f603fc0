package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-ft/muster/internal/base/wire"
)

// A link's segment holds a control block for each end, and then a pair of rings. That of a compact link has a
// tail as well, for a second pair.
const (
	lineSize    = 64
	controlSize = 12 << 10
)

// shape is the size of a ring. The slots and the bytes of data are powers of two.
type shape struct {
	slots, bytes int
	// largest is the longest payload. The data holds it wherever the ring wraps, beside less than bytesPerReport.
	largest int
	// chunk is small enough for copying in and out to overlap.
	chunk int
	// A reader tells the writer of its progress only this often, which keeps that line quiet.
	slotsPerReport, bytesPerReport uint64
}

var (
	// fullRing is that of a small job's links.
	fullRing = shape{512, 8 * wire.MaxPayload, wire.MaxPayload, chunkSize, 64, chunkSize}
	// A compact link has smallRing, and largeRing while it is upgraded.
	smallRing = shape{64, 8 << 10, 4 << 10, 2 << 10, 8, 1}
	largeRing = shape{512, 4 * wire.MaxPayload, wire.MaxPayload, chunkSize, 64, chunkSize}
)

func (s shape) pairSize() int { return 2 * (s.slots*lineSize + s.bytes) }

// segmentSize is that of a segment with rings of this shape, without its tail.
func (s shape) segmentSize() int { return controlSize + s.pairSize() }

// slot is one cache line. Its word is stored last: frame number (32 bits), payload length (24), head
// length (8). The body holds the head, and the payload too if that fits.
type slot struct {
	word atomic.Uint64
	body [lineSize - 8]byte
}

// control is what one end tells the other. Fields that change at different times are two lines
// apart, because processors fetch lines in pairs.
type control struct {
	parked  atomic.Uint32 // ring my bell when you send
	starved atomic.Uint32 // ring my bell when you make room
	_       [2*lineSize - 8]byte

	// Every poll reads this. Beside parked, it would miss the cache once for each peer that had slept or woken.
	farewell atomic.Uint32 // closed, or'ed with my last word
	_        [2*lineSize - 4]byte

	slotsRead, bytesRead atomic.Uint64
	_                    [2*lineSize - 16]byte

	writing atomic.Uint64 // I may be writing to your memory: see writingTo
	_       [2*lineSize - 8]byte

	// These are about the transfers to this end. The outcomes are the only words that both ends write.
	outcomes, barred [wire.Tickets]atomic.Uint64

	// These are about your lasting access to my memory.
	firstGrant atomic.Uint64
	recalled   [recallSlots]atomic.Uint64
	admitted   [recallSlots]atomic.Uint64 // grants under which you may update words
}

const _ = controlSize/2 - unsafe.Sizeof(control{})

const closed = 1 << 8

// end is the part of a segment that one process writes.
type end struct {
	*control
	ring
}

// ring is one direction of a link.
type ring struct {
	cells []slot
	data  []byte
	shape
}

// slot scatters the frames over the slots. If they lay in order, the reader's processor would fetch the lines
// ahead of it, and the writer would wait to get each one back.
func (r *ring) slot(frame uint64) *slot {
	mask := uint64(len(r.cells) - 1)
	i := frame & mask
	return &r.cells[i*(i+1)/2&mask]
}

// blank gives every slot the number of a frame that is past. Zero would not do: every 2^32nd frame has that number.
func (r *ring) blank(past uint64) {
	for i := range r.cells {
		r.cells[i].word.Store(past << 32)
	}
}

// endOf finds end 0 or 1 in a segment.
func endOf(segment []byte, s shape, side int) end {
	return end{(*control)(unsafe.Pointer(&segment[side*controlSize/2])), ringOf(segment[controlSize:], s, side)}
}

// ringOf finds ring 0 or 1 in a pair.
func ringOf(pair []byte, s shape, side int) ring {
	memory := halfOf(pair, s, side)
	return ring{unsafe.Slice((*slot)(unsafe.Pointer(&memory[0])), s.slots), memory[s.slots*lineSize:], s}
}

// halfOf returns the memory of ring 0 or 1 in a pair: its slots, and then its data.
func halfOf(pair []byte, s shape, side int) []byte {
	size := s.pairSize() / 2
	return pair[side*size:][:size:size]
}
