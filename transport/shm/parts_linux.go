package shm

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/muster-ft/muster/internal/base/wire"
)

// A payload that is too long for a small ring goes ahead of its head, in parts, which the reader collects. Send
// refuses the frame until the head too is in the ring, because a lossless link may not hold back what it has
// accepted. When the caller offers that payload again, the parts that have gone need not go twice.

// parts is the start of a payload. Only a link that is in the middle of one holds a buffer.
type parts struct {
	buffer *[wire.MaxPayload]byte
	n      int
}

var buffers = sync.Pool{New: func() any { return new([wire.MaxPayload]byte) }}

func (p *parts) bytes() []byte {
	if p.buffer == nil {
		return nil
	}
	return p.buffer[:p.n]
}

func (p *parts) add(part []byte) {
	if p.buffer == nil {
		p.buffer = buffers.Get().(*[wire.MaxPayload]byte)
	}
	p.n += copy(p.buffer[p.n:], part)
}

func (p *parts) drop() {
	if p.buffer != nil {
		buffers.Put(p.buffer)
	}
	*p = parts{}
}

func (l *link) sendInParts(head, payload []byte) bool {
	sent := &l.compact.sent
	if !bytes.HasPrefix(payload, sent.bytes()) {
		sent.drop()
	}
	offset := sent.n
	for offset < len(payload) {
		// A part ends where the ring does, so that no room is skipped.
		n := min(len(payload)-offset, l.mine.chunk, len(l.mine.data)-int(l.written.bytes)&(len(l.mine.data)-1))
		var at [4]byte
		binary.LittleEndian.PutUint32(at[:], uint32(offset))
		if !l.sendSplit(partMark, at[:], payload[offset:][:n]) {
			break
		}
		offset += n
	}
	if offset < len(payload) || !l.hasRoom(l.written.bytes) && l.starve(l.written.bytes) {
		if offset > sent.n {
			sent.add(payload[sent.n:offset])
		}
		return false
	}
	sent.drop()
	s := l.mine.slot(l.written.slots)
	copy(s.body[:], head)
	l.publish(s, lastMark+len(head), len(payload))
	l.strain()
	return true
}

func (l *link) onPart(s *slot, n int) bool {
	arrived, offset := &l.compact.arrived, binary.LittleEndian.Uint32(s.body[:])
	if offset == 0 {
		arrived.n = 0 // the sender may have given up on an earlier payload
	}
	if n > l.theirs.largest || int(offset) != arrived.n || n > wire.MaxPayload-arrived.n {
		return false
	}
	start, next := place(l.theirs.data, l.read.bytes, n)
	arrived.add(l.theirs.data[start : start+n])
	l.read = position{l.read.slots + 1, next}
	return true
}

func (l *link) onLastOfParts(head []byte, n int) bool {
	arrived := &l.compact.arrived
	if n != arrived.n {
		return false
	}
	l.sink.Frame(head, arrived.bytes())
	arrived.drop()
	l.read.slots++
	return true
}
