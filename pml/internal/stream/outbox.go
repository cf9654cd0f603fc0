package stream

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
)

// outbox holds frames from when they are posted until they cannot be lost. It is both the queue for a link that is
// full and the retransmission log for one that fails.
type outbox struct {
	// blocks hold whole records, each a 32-bit pair of lengths, a head and a payload. None is empty.
	blocks [][]byte
	small  []byte // this outbox's own block, unless that is in use
	spares *Spares
	start  int // where in the first block the first unacknowledged record is
	cursor position
	// The numbers of the first frame that is not acknowledged, not sent, and not yet posted.
	acked, sent, posted uint64
	bytes, unsentBytes  int
}

// position is that of a record, or the end of the block before it.
type position struct{ block, offset int }

const (
	recordPrefix = 4
	smallBlock   = 4 << 10
	largeBlock   = 2 * (recordPrefix + wire.MaxHead + wire.MaxPayload)
)

// Spares are the free large blocks of an engine's streams. They are shared, so that an idle peer holds none and the
// next is likely to be in the cache. A sync.Pool would allocate again after each collection.
type Spares struct{ blocks [][]byte }

const maxSpares = 64

func (s *Spares) get() (block []byte) {
	last := len(s.blocks) - 1
	if last < 0 {
		return make([]byte, 0, largeBlock)
	}
	block = s.blocks[last]
	s.blocks = slices.Delete(s.blocks, last, last+1)
	return block
}

func (s *Spares) put(block []byte) {
	if len(s.blocks) < maxSpares {
		s.blocks = append(s.blocks, block[:0])
	}
}

func (o *outbox) push(head, payload []byte) {
	size, last := recordPrefix+len(head)+len(payload), len(o.blocks)-1
	if last < 0 || len(o.blocks[last])+size > cap(o.blocks[last]) {
		o.blocks, last = append(o.blocks, o.newBlock(size)), last+1
	}
	block := binary.LittleEndian.AppendUint32(o.blocks[last], uint32(len(head))|uint32(len(payload))<<8)
	o.blocks[last] = append(append(block, head...), payload...)
	o.posted++
	o.bytes += size
	o.unsentBytes += size
}

func (o *outbox) newBlock(size int) (block []byte) {
	switch {
	case len(o.blocks) > 0 || size > smallBlock:
		return o.spares.get()
	case o.small == nil:
		return make([]byte, 0, smallBlock)
	}
	block, o.small = o.small, nil
	return block
}

func (o *outbox) freeBlock(block []byte) {
	if cap(block) == largeBlock {
		o.spares.put(block)
	} else {
		o.small = block[:0]
	}
}

// bypass counts a frame that went straight to a lossless link. The outbox is empty.
func (o *outbox) bypass() {
	o.posted++
	o.acked, o.sent = o.posted, o.posted
}

// record returns the one at the start of b.
func record(b []byte) (head, payload []byte, size int) {
	lengths := binary.LittleEndian.Uint32(b)
	middle := recordPrefix + int(lengths&0xff)
	size = middle + int(lengths>>8)
	return b[recordPrefix:middle], b[middle:size], size
}

// drain offers the unsent frames to send until it refuses one.
func (o *outbox) drain(send func(head, payload []byte) bool) {
	for o.sent != o.posted {
		if o.cursor.offset == len(o.blocks[o.cursor.block]) {
			o.cursor = position{block: o.cursor.block + 1}
		}
		head, payload, size := record(o.blocks[o.cursor.block][o.cursor.offset:])
		if !send(head, payload) {
			return
		}
		o.cursor.offset += size
		o.unsentBytes -= size
		o.sent++
	}
}

// acknowledge drops the frames before number upTo. Those due to be sent again are kept, so that the
// link's numbering has no hole.
func (o *outbox) acknowledge(upTo uint64) {
	spent := 0
	for ; o.acked < min(upTo, o.sent); o.acked++ {
		_, _, size := record(o.blocks[spent][o.start:])
		o.bytes -= size
		o.start += size
		if o.start == len(o.blocks[spent]) {
			o.freeBlock(o.blocks[spent])
			spent, o.start = spent+1, 0
		}
	}
	if spent == 0 {
		return
	}
	o.blocks = slices.Delete(o.blocks, 0, spent)
	o.cursor.block -= spent
	if o.cursor.block < 0 {
		o.cursor = position{}
	}
}

// rewind makes every unacknowledged frame unsent.
func (o *outbox) rewind() {
	o.cursor, o.sent, o.unsentBytes = position{offset: o.start}, o.acked, o.bytes
}

func (o *outbox) check() error {
	if o.acked > o.sent || o.sent > o.posted {
		return fmt.Errorf("frames up to %d are acknowledged, %d sent and %d posted", o.acked, o.sent, o.posted)
	}
	held, before := -o.start, o.cursor.offset-o.start
	for i, block := range o.blocks {
		held += len(block)
		if i < o.cursor.block {
			before += len(block)
		}
	}
	if held != o.bytes || held-before != o.unsentBytes || (o.acked == o.sent) != (before == 0) || (o.sent == o.posted) != (before == held) {
		return fmt.Errorf("frames %d, %d and %d do not lie at bytes 0, %d and %d", o.acked, o.sent, o.posted, before, held)
	}
	return nil
}
