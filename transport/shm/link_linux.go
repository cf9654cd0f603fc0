package shm

import (
	"encoding/binary"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
)

const (
	// chunkMark stands for a head length in the word of a chunk. The other marks are a compact link's.
	chunkMark = 0xff
	partMark  = 0xfe
	stepMark  = 0xfd
	// lastMark is added to the head length of a frame whose payload has come in parts.
	lastMark = 0x80

	chunkSize = 16 << 10
	// pollBudget is the most slots that one Poll reads.
	pollBudget = 64
	// A line takes as long to change cores as several messages take to handle, so both ends ask for
	// several at once.
	claimBatch, readAhead, payloadAhead = 16, 6, 2 * lineSize
)

// position counts what has gone through one direction of a link.
type position struct{ slots, bytes uint64 }

// link is a pair of single-writer rings. It holds no lock, and trusts nothing that the peer stores.
type link struct {
	mine, theirs end
	sink         transport.Sink

	written, freed position // freed is the peer's last report
	read, reported position
	expected       int // the length of the last frame's payload, if that was short and in the data ring
	readAtClaim    uint64
	// full is set from a refusal until the sink has been told of room, whoever found it first.
	full      bool
	refusedAt position // freed, as it was then
	broken    bool

	segment        []byte
	bell, peerBell int      // eventfds, or -1 in a compact link
	compact        *compact // nil unless it is one
	watcher        transport.Watcher
	peer           process
	owner          *shm
	memory         *alloc.Shared
	promoter       *promoter
}

func (l *link) Traits() transport.Traits {
	return transport.Traits{Cost: cost.SharedMemory(), Chunk: chunkSize, Lossless: true, Referee: l, Sharer: l}
}

func (l *link) Start(watcher transport.Watcher, sink transport.Sink) error {
	l.watcher, l.sink = watcher, sink
	var err error
	if l.compact != nil {
		err = l.compact.group.add(l)
	} else {
		err = watcher.Watch(l.bell, poll.Signalled, sink.Ready)
	}
	if err != nil || l.peer.fd < 0 {
		return err
	}
	return watcher.Watch(l.peer.fd, poll.Readable, func() {
		// What the peer sent before it ended still counts.
		for l.Poll() {
		}
		l.fail(transport.ErrPeerGone)
	})
}

func (l *link) fail(err error) {
	if !l.broken {
		l.broken = true
		l.sink.Broken(err)
	}
}

// place returns where n bytes go in a data ring, and the position after them. They never wrap.
func place(ring []byte, at uint64, n int) (start int, next uint64) {
	start = int(at) & (len(ring) - 1)
	if start+n > len(ring) {
		at, start = at+uint64(len(ring)-start), 0
	}
	return start, at + uint64(n+lineSize-1)&^(lineSize-1)
}

// hasRoom reports whether there is a free slot, and the data ring can advance to next.
func (l *link) hasRoom(next uint64) bool {
	return l.written.slots-l.freed.slots < uint64(len(l.mine.cells)) && next-l.freed.bytes <= uint64(len(l.mine.data))
}

func (l *link) peerProgress() position {
	return position{l.theirs.slotsRead.Load(), l.theirs.bytesRead.Load()}
}

// starve is lacksRoom for the caller's frames and chunks.
func (l *link) starve(next uint64) bool {
	if l.compact == nil {
		return l.lacksRoom(next)
	}
	// A step that is due gets the first free slot, in pollState.
	wasFull := l.full
	if l.compact.upgrade.due() == noStep && !l.lacksRoom(next) {
		return false
	}
	if !wasFull {
		l.strain()
	}
	return true
}

// lacksRoom looks for room that the peer has made. If there is none it asks for a wake-up, and then
// checks that none came before the asking.
func (l *link) lacksRoom(next uint64) bool {
	l.freed = l.peerProgress()
	if l.hasRoom(next) {
		return false
	}
	if l.mine.starved.Load() == 0 {
		l.mine.starved.Store(1)
	}
	l.freed = l.peerProgress()
	if l.hasRoom(next) {
		return false
	}
	l.full, l.refusedAt = true, l.freed
	return true
}

func (l *link) Send(head, payload []byte) bool {
	if len(head)+len(payload) > wire.MaxHead {
		if len(payload) > l.mine.largest {
			return l.sendInParts(head, payload)
		}
		return l.sendSplit(len(head), head, payload)
	}
	if !l.hasRoom(l.written.bytes) && l.starve(l.written.bytes) {
		return false
	}
	s := l.mine.slot(l.written.slots)
	if len(head) == wire.EnvelopeSize {
		copyEnvelope(&s.body, head)
	} else {
		copy(s.body[:], head)
	}
	datatype.CopySmall(s.body[len(head):], payload)
	l.publish(s, len(head), len(payload))
	return true
}

// copyEnvelope goes by words, as they were written: a wider load would wait for those stores to finish.
func copyEnvelope(body *[lineSize - 8]byte, head []byte) {
	le := binary.LittleEndian
	le.PutUint64(body[16:], le.Uint64(head[16:]))
	le.PutUint64(body[8:], le.Uint64(head[8:]))
	le.PutUint64(body[0:], le.Uint64(head[0:]))
}

// sendSplit puts the head in a slot and the payload in the data ring.
func (l *link) sendSplit(mark int, head, payload []byte) bool {
	start, next := place(l.mine.data, l.written.bytes, len(payload))
	if !l.hasRoom(next) && l.starve(next) {
		return false
	}
	datatype.CopyBulk(l.mine.data[start:], payload)
	l.written.bytes = next
	s := l.mine.slot(l.written.slots)
	copy(s.body[:], head)
	l.publish(s, mark, len(payload))
	// Take a coming line from the reader's cache now, so that the next fence need not wait for it.
	if len(payload) <= payloadAhead && l.hasRoom(next+payloadAhead+lineSize) {
		l.mine.data[int(next+payloadAhead)&(len(l.mine.data)-1)] = 0
	}
	return true
}

func (l *link) publish(s *slot, mark, payload int) {
	l.written.slots++
	storeWord(s, l.written.slots<<32|uint64(payload)<<8|uint64(mark))
	if l.written.slots%claimBatch == 0 {
		l.claimSlots()
	}
	if l.theirs.parked.Load() != 0 {
		l.wakePeer()
	}
}

// claimSlots takes the lines of the coming slots from the reader's cache, in parallel. It has to store to
// them: a prefetch does nothing for a line that both caches hold. The next two are left to a reader that polls.
func (l *link) claimSlots() {
	// In a conversation the reader looks at each slot before it is written, and would have to fetch it twice.
	heard := l.read.slots - l.readAtClaim
	l.readAtClaim = l.read.slots
	if heard > claimBatch/8 {
		return
	}
	first, slots := l.written.slots+2, uint64(len(l.mine.cells))
	if first+claimBatch > l.freed.slots+slots {
		l.freed = l.peerProgress()
	}
	for frame := first; frame < first+claimBatch && frame-l.freed.slots < slots; frame++ {
		l.mine.slot(frame).body[0] = 0
	}
}

func (l *link) wakePeer() {
	switch {
	case l.theirs.parked.Swap(0) == 0:
	case l.compact != nil:
		l.compact.group.bell.ring(l.compact.peerBell)
	default:
		sys.Ring(l.peerBell)
	}
}

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	var head [16]byte
	binary.LittleEndian.PutUint64(head[0:], id)
	binary.LittleEndian.PutUint64(head[8:], uint64(offset))
	data = data[:min(len(data), l.mine.chunk)]
	if !l.sendSplit(chunkMark, head[:], data) {
		return 0
	}
	return len(data)
}

func (l *link) Release(uint64) {}
func (l *link) Flush() bool    { return true }

// next returns the slot to read and its word, or nil if the peer has not filled it yet.
func (l *link) next() (*slot, uint64) {
	s := l.theirs.slot(l.read.slots)
	if word := s.word.Load(); uint32(word>>32) == uint32(l.read.slots+1) {
		return s, word
	}
	return nil, 0
}

func (l *link) Poll() bool {
	// A short payload tends to follow another. Its line can then travel with the slot's, and not after it.
	if l.expected > 0 {
		start, _ := place(l.theirs.data, l.read.bytes, l.expected)
		prefetch(&l.theirs.data[start])
	}
	s, word := l.next()
	if s == nil {
		return (l.full || l.theirs.farewell.Load() != 0) && l.pollState()
	}
	ahead := l.read.slots + 2
	for budget := pollBudget; s != nil && budget > 0 && !l.broken; budget-- {
		// Two frames in a row show that the writer is ahead, so that this takes no line from under it.
		for ; budget < pollBudget && ahead <= l.read.slots+readAhead; ahead++ {
			prefetch(&l.theirs.slot(ahead).body[0])
		}
		l.deliver(s, word)
		if l.read.slots-l.reported.slots >= l.theirs.slotsPerReport || l.read.bytes-l.reported.bytes >= l.theirs.bytesPerReport {
			l.report()
		}
		s, word = l.next()
	}
	if l.full {
		l.pollState()
	}
	return !l.broken
}

// pollState notices room that the peer has made, and its farewell.
func (l *link) pollState() bool {
	if l.broken {
		return false
	}
	if farewell := l.theirs.farewell.Load(); farewell != 0 {
		// Frames that were stored before the farewell come before it.
		if s, _ := l.next(); s == nil {
			l.fail(transport.Farewell(farewell))
		}
		return true
	}
	if l.compact != nil && l.compact.err != nil {
		l.fail(l.compact.err)
		return true
	}
	if l.refusedAt == l.peerProgress() {
		return false
	}
	l.full = false
	l.mine.starved.Store(0)
	if l.compact != nil {
		l.takeSteps()
	}
	l.sink.Ready()
	return true
}

func (l *link) deliver(s *slot, word uint64) {
	mark, n := int(word&0xff), int(word>>8&0xffffff)
	if mark == 0 || mark > wire.MaxHead && mark != chunkMark || n > l.theirs.largest {
		if l.compact == nil || !l.deliverCompact(s, mark, n) {
			l.fail(transport.ErrCorrupt)
		}
		return
	}
	l.expected = 0
	if mark+n <= wire.MaxHead {
		l.sink.Frame(s.body[:mark], s.body[mark:mark+n])
		l.read.slots++
		return
	}
	start, next := place(l.theirs.data, l.read.bytes, n)
	payload := l.theirs.data[start : start+n]
	if n <= payloadAhead {
		l.expected = n
	}
	// Its first lines travel together, and while the head is matched.
	for i := 0; i < min(n, payloadAhead); i += lineSize {
		prefetch(&payload[i])
	}
	if mark == chunkMark {
		l.sink.Chunk(binary.LittleEndian.Uint64(s.body[0:]), int(binary.LittleEndian.Uint64(s.body[8:])), payload)
	} else {
		l.sink.Frame(s.body[:mark], payload)
	}
	l.read = position{l.read.slots + 1, next}
}

func (l *link) report() {
	l.reported = l.read
	l.mine.slotsRead.Store(l.read.slots)
	l.mine.bytesRead.Store(l.read.bytes)
	if l.theirs.starved.Load() != 0 {
		l.wakePeer()
	}
}

func (l *link) Park()   { l.mine.parked.Store(1) }
func (l *link) Unpark() { l.mine.parked.Store(0) }

func (l *link) Close(farewell transport.Farewell) {
	l.Seal(farewell)
	l.release()
}

// release frees what the link holds, without a word to the peer.
func (l *link) release() {
	sys.CloseAll(l.bell, l.peerBell, l.peer.fd)
	l.peer.unmapAll()
	if l.compact != nil {
		l.unmapTail()
	}
	if l.owner != nil {
		l.owner.release()
	}
	if l.segment != nil {
		sys.Unmap(l.segment)
	}
	*l = link{broken: true}
}
