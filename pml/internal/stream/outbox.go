package stream

import (
	"encoding/binary"
	"fmt"
	"sync"
)

// outbox holds frames from when they are posted until they cannot be lost. It is both the queue for a link that is
// full and the retransmission log for one that fails.
type outbox struct {
	records       []byte // each is a 32-bit pair of lengths, a head and a payload
	start, cursor int    // where the first unacknowledged and the first unsent record are
	// The numbers of the first frame that is not acknowledged, not sent, and not yet posted.
	acked, sent, posted uint64
}

const (
	recordPrefix = 4
	// keptRecords is the most memory that an empty outbox holds on to.
	keptRecords = 256 << 10
)

// recordPool has the larger buffers of empty outboxes. Growing a new one for every burst would
// cost more than copying the burst.
var recordPool sync.Pool

func (o *outbox) push(head, payload []byte) {
	if need := len(o.records) + recordPrefix + len(head) + len(payload); need > cap(o.records) {
		o.makeRoom(need)
	}
	o.records = binary.LittleEndian.AppendUint32(o.records, uint32(len(head))|uint32(len(payload))<<8)
	o.records = append(append(o.records, head...), payload...)
	o.posted++
}

// makeRoom drops acknowledged records if they are many, or else moves to a spare buffer if there is one.
func (o *outbox) makeRoom(need int) {
	if o.start > len(o.records)/2 {
		o.records = o.records[:copy(o.records, o.records[o.start:])]
		o.start, o.cursor = 0, o.cursor-o.start
	} else if need > keptRecords {
		if spare, ok := recordPool.Get().(*[]byte); ok && cap(*spare) >= need {
			o.records = append(*spare, o.records...)
		}
	}
}

// bypass counts a frame that went straight to a lossless link. The outbox is empty.
func (o *outbox) bypass() {
	o.posted++
	o.acked, o.sent = o.posted, o.posted
}

func (o *outbox) record(at int) (head, payload []byte, next int) {
	lengths := binary.LittleEndian.Uint32(o.records[at:])
	middle := at + recordPrefix + int(lengths&0xff)
	next = middle + int(lengths>>8)
	return o.records[at+recordPrefix : middle], o.records[middle:next], next
}

// drain offers the unsent frames to send until it refuses one.
func (o *outbox) drain(send func(head, payload []byte) bool) {
	for o.sent != o.posted {
		head, payload, next := o.record(o.cursor)
		if !send(head, payload) {
			return
		}
		o.cursor = next
		o.sent++
	}
}

// acknowledge drops the frames before number upTo. Those due to be sent again are kept, so that the
// link's numbering has no hole.
func (o *outbox) acknowledge(upTo uint64) {
	for ; o.acked < min(upTo, o.sent); o.acked++ {
		_, _, o.start = o.record(o.start)
	}
	if o.acked == o.posted {
		o.records, o.start, o.cursor = o.records[:0], 0, 0
		if cap(o.records) > keptRecords {
			recordPool.Put(new(o.records))
			o.records = nil
		}
	}
}

// rewind makes every unacknowledged frame unsent.
func (o *outbox) rewind() { o.cursor, o.sent = o.start, o.acked }

func (o *outbox) check() error {
	if o.acked > o.sent || o.sent > o.posted {
		return fmt.Errorf("frames up to %d are acknowledged, %d sent and %d posted", o.acked, o.sent, o.posted)
	}
	if (o.acked == o.sent) != (o.start == o.cursor) || (o.sent == o.posted) != (o.cursor == len(o.records)) {
		return fmt.Errorf("frames %d, %d and %d do not lie at bytes %d, %d and %d", o.acked, o.sent, o.posted, o.start, o.cursor, len(o.records))
	}
	return nil
}
