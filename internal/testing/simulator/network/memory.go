package network

import (
	"cmp"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/transport"
)

// memoryEnd is what one end of a link in shared memory shows to the other.
type memoryEnd struct {
	inbox
	process      *sched.Process
	parked, bell bool
	starved      bool
	farewell     error // nil until the end is sealed

	writing    bool
	updating   bool            // that is a mapping's Update
	admitted   map[uint64]bool // grants under which the peer may do that
	writingTo  uint64          // a ticket
	firstGrant uint64
	barred     map[uint64]bool // tickets that the peer may no longer use
	retracted  map[uint64]bool // by id, for each incoming transfer whose race is over
}

func (e *memoryEnd) ring() {
	if e.parked {
		e.parked, e.bell = false, true
		e.process.Stir()
	}
}

// memoryLink is like a link in shared memory.
type memoryLink struct {
	mine, theirs *memoryEnd
	borrowed
	sink    transport.Sink
	unwatch func()
	broken  bool
}

func openMemoryLink(c *conn) (transport.Link, error) {
	c.memory = &memoryEnd{process: c.owner, admitted: map[uint64]bool{}, barred: map[uint64]bool{}, retracted: map[uint64]bool{}}
	network.ends = append(network.ends, c.memory)
	if err := exchange(c); err != nil {
		return nil, err
	}
	return &memoryLink{mine: c.memory, theirs: c.peer.memory, unwatch: func() {}}, nil
}

func (l *memoryLink) Traits() transport.Traits {
	return transport.Traits{Cost: cost.SharedMemory(), Chunk: network.Chunk, Lossless: true, Referee: l, Sharer: l}
}

func (l *memoryLink) Start(watcher poll.Watcher, sink transport.Sink) error {
	l.sink = sink
	l.unwatch = watcher.(*Poller).add(func() bool { return l.mine.bell || l.theirs.process.Dead() && !l.broken }, func() {
		if l.mine.bell {
			l.mine.bell = false
			sink.Ready()
			return
		}
		for l.Poll() {
		}
		l.fail(transport.ErrPeerGone)
	})
	return nil
}

func (l *memoryLink) fail(err error) {
	if !l.broken {
		l.broken = true
		l.sink.Broken(err)
	}
}

func (l *memoryLink) hasRoom() bool { return l.theirs.hasRoomFor(l.mine.process) }

func (l *memoryLink) reserveRoom() bool {
	sending(false)
	room := l.hasRoom()
	l.mine.starved = l.mine.starved || !room
	return room
}

func (l *memoryLink) write(p *packet) {
	l.theirs.reserve(p)
	l.theirs.arrived.Push(p)
	l.theirs.ring()
}

func (l *memoryLink) Send(head, payload []byte) bool {
	if !l.reserveRoom() {
		return false
	}
	l.write(newFrame(head, payload))
	return true
}

func (l *memoryLink) SendChunk(id uint64, offset int, data []byte) int {
	if !l.reserveRoom() {
		return 0
	}
	p := l.newChunk(id, offset, data)
	l.write(p)
	return len(p.data)
}

func (l *memoryLink) Flush() bool { return true }

func (l *memoryLink) Poll() bool {
	switch in := l.mine; {
	case l.broken:
		return false
	case in.arrived.Len() > 0:
		for batch := 1 + sched.N(pollBatch); batch > 0 && in.arrived.Len() > 0 && !l.broken; batch-- {
			in.take().deliverTo(l.sink)
		}
		if l.theirs.starved {
			l.theirs.ring()
		}
	case l.theirs.farewell != nil:
		l.fail(l.theirs.farewell)
	case in.starved && l.hasRoom():
		in.starved = false
		l.sink.Ready()
	default:
		return false
	}
	return true
}

func (l *memoryLink) Park()   { l.mine.parked = true }
func (l *memoryLink) Unpark() { l.mine.parked = false }

func (l *memoryLink) Close(farewell transport.Farewell) {
	l.Seal(farewell)
	l.releaseAll()
	l.broken = true
}

func (l *memoryLink) Expose(buffer []byte, _ bool) (wire.Region, bool) {
	return expose(buffer, network.Mapped), true
}

func (l *memoryLink) Reaches(wire.Region) bool { return true }
func (l *memoryLink) Forget(uint64)            {}

// allows says why a ticket gives no access.
func (l *memoryLink) allows(ticket uint64) error {
	switch {
	case l.theirs.farewell != nil || l.theirs.process.Dead():
		return transport.ErrSealed
	case l.theirs.barred[ticket] || ticket >= wire.FirstGrant && !l.Holds(ticket):
		return transport.ErrRefused
	}
	return nil
}

// Get reads first and asks afterwards, so the bytes may be those of a buffer that has been given back.
func (l *memoryLink) Get(dst []byte, from wire.Region, offset int) (int, error) {
	n, err := flake(len(dst))
	copyInTwo(dst[:n], exposed(from)[offset:])
	if refusal := l.allows(wire.Ticket(&from)); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// Put asks first, so a process that freezes in the middle finishes the write whenever it wakes.
func (l *memoryLink) Put(src []byte, to wire.Region, offset int) (int, error) {
	if err := l.allows(wire.Ticket(&to)); err != nil {
		return 0, err
	}
	n, err := flake(len(src))
	l.mine.writing, l.mine.writingTo = true, wire.Ticket(&to)
	copyInTwo(exposed(to)[offset:], src[:n])
	l.mine.writing = false
	l.theirs.process.Stir()
	return n, err
}

func (l *memoryLink) Seal(farewell transport.Farewell) bool {
	l.mine.farewell = cmp.Or(l.mine.farewell, error(farewell))
	l.theirs.ring()
	l.unwatch()
	return l.quiet()
}

func (l *memoryLink) quiet() bool { return !l.theirs.writing || l.theirs.process.Dead() }

func (l *memoryLink) AwaitSealed(patience time.Duration) {
	defer sched.Schedule(patience, l.theirs.process.Kill).Cancel()
	sched.Block(l.quiet)
}

// settle reports whether a transfer's race has this outcome.
func (e *memoryEnd) settle(id uint64, retracted bool) bool {
	stumble()
	if _, over := e.retracted[id]; !over {
		e.retracted[id] = retracted
	}
	return e.retracted[id] == retracted
}

func (l *memoryLink) Deliver(id uint64) bool   { return l.mine.settle(id, false) }
func (l *memoryLink) Retract(id uint64) bool   { return l.theirs.settle(id, true) }
func (l *memoryLink) Retracted(id uint64) bool { return l.mine.retracted[id] }
func (l *memoryLink) Bar(id uint64) bool       { return l.Recall(id + 1) }

func (l *memoryLink) Grant(grant uint64) { l.mine.firstGrant = cmp.Or(l.mine.firstGrant, grant) }

func (l *memoryLink) Holds(grant uint64) bool {
	return l.theirs.firstGrant != 0 && grant >= l.theirs.firstGrant && !l.theirs.barred[grant]
}

func (l *memoryLink) Recall(ticket uint64) bool {
	l.mine.barred[ticket] = true
	return !l.theirs.writing || l.theirs.writingTo != ticket
}
