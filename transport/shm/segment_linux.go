package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-ft/muster/internal/base/wire"
)

// A link's segment holds a control block for each end, then each end's slots, then each end's data.
const (
	lineSize    = 64
	slotCount   = 512
	controlSize = 12 << 10
	fixedSize   = controlSize + 2*slotCount*lineSize
)

// slot is one cache line. Its word is stored last: frame number (32 bits), payload length (24), head
// length (8). The body holds the head, and the payload too if that fits.
type slot struct {
	word atomic.Uint64
	body [lineSize - 8]byte
}

// control is what one end tells the other. Fields that change at different times are two lines
// apart, because processors fetch lines in pairs.
type control struct {
	parked   atomic.Uint32 // ring my bell when you send
	starved  atomic.Uint32 // ring my bell when you make room
	farewell atomic.Uint32 // closed, or'ed with my last word
	_        [2*lineSize - 12]byte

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
	slots *[slotCount]slot
	data  []byte
}

// slot scatters the frames over the slots. If they lay in order, the reader's processor would fetch the lines
// ahead of it, and the writer would wait to get each one back.
func (e *end) slot(frame uint64) *slot {
	i := frame % slotCount
	return &e.slots[i*(i+1)/2%slotCount]
}

// endOf finds end 0 or 1 in a segment.
func endOf(segment []byte, side int) end {
	dataSize := (len(segment) - fixedSize) / 2
	return end{
		control: (*control)(unsafe.Pointer(&segment[side*controlSize/2])),
		slots:   (*[slotCount]slot)(unsafe.Pointer(&segment[controlSize+side*slotCount*lineSize])),
		data:    segment[fixedSize+side*dataSize:][:dataSize:dataSize],
	}
}
