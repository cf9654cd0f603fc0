//go:build verbs

package verbs

import (
	"errors"
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// A message never finds the peer without a receive. One with records takes a credit, and every message
// returns credit in its immediate data. A note is a message that does nothing else. It takes no credit,
// but returns at least half the window, so no more than two can be waiting at the peer.
const (
	window       = 6
	maxNotes     = 2
	receiveSlots = window + maxNotes
	sendSlots    = 4
	// slotSize holds the largest record, and is a whole number of cache lines.
	slotSize   = wire.MaxPayload + 64
	slotsSize  = (receiveSlots + sendSlots) * slotSize
	bufferSize = slotsSize + stagingSize + 1
)

// The id of a receive is its slot. These are the ids of the other requests.
const (
	sendID = receiveSlots + iota
	noteID
	accessID
)

// link is a queue pair with its buffers. It keeps the socket on which it was set up, because a queue
// pair never says that its peer has closed or ended.
type link struct {
	port     *port
	peerRail int
	queue    *ibv.QueuePair
	socket   int
	buffers  []byte // the receive slots, the send slots, the staging area and the byte that a put reads back
	region   *ibv.Region

	watcher   transport.Watcher
	sink      transport.Sink
	notifying bool

	posted, completed int // messages with records
	filled            int // bytes in the slot of the next one
	notes             int // that have not completed
	credit, owed      int
	// refused is set from a refusal until the sink has been told of room, whoever found it first.
	refused, readyDue bool

	greeted  bool
	arrived  fifo.Queue[arrival]
	accesses []access // the oldest first

	interrupted atomic.Pointer[error]
	err         error // once set, the queue pair is gone
	reported    bool
}

// arrival is a message that has not been delivered.
type arrival struct{ slot, length int }

func (l *link) Traits() transport.Traits {
	return transport.Traits{Cost: cost.Verbs(), Chunk: wire.MaxPayload, Lender: l}
}

func (l *link) Start(watcher transport.Watcher, sink transport.Sink) error {
	l.watcher, l.sink = watcher, sink
	return errors.Join(
		watcher.Watch(l.socket, poll.Readable, l.onSocket),
		watcher.Watch(l.queue.EventFD(), poll.Readable, l.onNotice),
	)
}

func (l *link) Park() {
	if !l.notifying && l.err == nil {
		l.notifying = true
		l.must(l.queue.Notify())
	}
}

// Unpark cannot take a request for notice back, so one more may come.
func (l *link) Unpark() {}

func (l *link) onNotice() {
	if l.queue.TakeEvent() {
		l.notifying = false
	}
	l.sink.Ready()
}

func (l *link) must(err error) {
	if err != nil {
		l.fail(err)
	}
}

func (l *link) slot(i int) []byte { return l.buffers[i*slotSize:][:slotSize:slotSize] }

func (l *link) local(bytes []byte) ibv.Local { return ibv.Local{Bytes: bytes, Region: l.region} }

// draft is the next message, as far as it has been written.
func (l *link) draft() []byte { return l.slot(receiveSlots + l.posted%sendSlots)[:l.filled] }

func (l *link) fits(n int) bool {
	return l.err == nil && l.posted-l.completed < sendSlots && l.filled+n <= slotSize
}

func (l *link) write(mark int, head, payload []byte) bool {
	if n := prefixSize + len(head) + len(payload); !l.fits(n) {
		l.reap()
		if l.post(); !l.fits(n) {
			l.refused = true
			return false
		}
	}
	l.filled = len(appendRecord(l.draft(), mark, head, payload))
	return true
}

// post sends the draft, if there is credit for it.
func (l *link) post() {
	if l.filled > 0 && l.credit > 0 && l.err == nil {
		l.must(l.queue.Send(sendID, l.local(l.draft()), uint32(l.owed)))
		l.posted, l.credit = l.posted+1, l.credit-1
		l.filled, l.owed = 0, 0
	}
}

func (l *link) sendNote() {
	l.must(l.queue.Send(noteID, ibv.Local{}, uint32(l.owed)))
	l.notes, l.owed = l.notes+1, 0
}

func (l *link) Send(head, payload []byte) bool { return l.write(len(head), head, payload) }

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	var head [chunkHeadSize]byte
	le.PutUint64(head[0:], id)
	le.PutUint64(head[8:], uint64(offset))
	data = data[:min(len(data), wire.MaxPayload)]
	if !l.write(chunkMark, head[:], data) {
		return 0
	}
	l.post()
	return len(data)
}

func (l *link) Release(uint64) {}

// Flush waits for the completions: what is only posted would be lost with this process.
func (l *link) Flush() bool {
	if l.post(); l.unsent() {
		l.reap()
		l.post()
	}
	l.refused = l.refused || l.unsent()
	return !l.unsent()
}

func (l *link) unsent() bool { return l.filled > 0 || l.posted != l.completed }

func (l *link) awaitMessage(slot int) {
	if l.err == nil {
		l.must(l.queue.Receive(uint64(slot), l.local(l.slot(slot))))
	}
}

// reap takes the completions, and reports whether there were any. It leaves the sink to Poll, so any
// method may call it.
func (l *link) reap() bool {
	if l.err != nil {
		return false
	}
	completions, err := l.queue.Poll()
	l.must(err)
	for _, c := range completions {
		switch {
		case c.Err != nil:
			l.fail(c.Err)
			return true
		case c.ID == sendID:
			l.completed++
			l.readyDue = l.readyDue || l.refused
		case c.ID == noteID:
			l.notes--
		case c.ID == accessID:
			l.accessCompleted()
		default:
			l.received(c)
		}
	}
	return len(completions) > 0
}

func (l *link) received(c ibv.Completion) {
	if c.Immediate > uint32(window-l.credit) {
		l.fail(transport.ErrCorrupt)
	}
	// Frames are numbered by their order, so none may follow one that was dropped.
	if l.err != nil {
		return
	}
	l.greeted = true
	l.credit += int(c.Immediate)
	l.readyDue = l.readyDue || l.refused && c.Immediate > 0
	if c.Length == 0 {
		l.awaitMessage(int(c.ID))
	} else {
		l.arrived.Push(arrival{int(c.ID), c.Length})
	}
}

func (l *link) Poll() bool {
	if l.reported {
		return false
	}
	progressed := l.reap() || l.arrived.Len() > 0 || l.readyDue
	for budget := receiveSlots; budget > 0 && l.arrived.Len() > 0; budget-- {
		a := l.arrived.Pop()
		if err := deliver(l.slot(a.slot)[:a.length], l.sink); err != nil {
			l.arrived = fifo.Queue[arrival]{}
			l.fail(err)
		}
		l.awaitMessage(a.slot)
		l.owed++
	}
	if l.post(); l.owed >= window/maxNotes && l.notes < maxNotes && l.err == nil {
		l.sendNote()
	}
	if l.readyDue {
		l.refused, l.readyDue = false, false
		l.sink.Ready()
	}
	if l.err == nil || l.arrived.Len() > 0 {
		return progressed
	}
	// A farewell says more than the error that the peer's going has caused.
	l.onSocket()
	l.reported = true
	l.sink.Broken(l.err)
	return true
}
