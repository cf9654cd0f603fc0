//go:build verbs

package verbs

import (
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs/internal/flow"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// A link's own buffers are small, and fill three pages.
const (
	smallSize  = 1<<10 + 64
	smallSends = 3
	ownSize    = 12 << 10

	_ = uint(ownSize - (flow.Receives+smallSends)*smallSize - 1)
	_ = uint(ibv.ReceiveDepth - flow.Receives)
)

// The kind of a receive is the index of its buffer. These are the kinds of the other requests.
const (
	sendID = flow.Receives + iota
	noteID
	accessID
)

// link is a queue pair with a seat in its port's hub. It keeps the socket on which it was set up, because a queue
// pair never says that its peer has closed or ended.
type link struct {
	*seat
	port     *port
	peerRail int
	queue    *ibv.QueuePair
	socket   int
	own      ibv.Local // the small receive buffers, the small send buffers and the byte that a put reads back

	watcher transport.Watcher
	sink    transport.Sink

	flow flow.Flow
	outbound
	inbound
	reaped   []ibv.Completion
	accesses []access // the oldest first
	// refused is set from a refusal until the sink has been told of room, whoever found it first.
	refused, readyDue bool

	interrupted atomic.Pointer[error]
	err         error // once set, the queue pair is gone
	reported    bool
}

func (l *link) Traits() transport.Traits {
	return transport.Traits{Cost: cost.Verbs(), Chunk: wire.MaxPayload, Lender: l}
}

func (l *link) Start(watcher transport.Watcher, sink transport.Sink) error {
	l.watcher, l.sink = watcher, sink
	if l.set == nil {
		if err := l.startAlone(); err != nil {
			return err
		}
	}
	return watcher.Watch(l.socket, transport.Readable, l.onSocket)
}

func (l *link) Park() {
	if l.err == nil && l.set != nil {
		l.set.Park()
	}
}

func (l *link) Unpark() {
	if l.err == nil && l.set != nil {
		l.set.Unpark()
	}
}

func (l *link) must(err error) {
	if err != nil {
		l.fail(err)
	}
}

// reap takes the completions, and reports whether there were any. It leaves the sink to Poll, so any
// method may call it.
func (l *link) reap() bool {
	if l.err != nil {
		return false
	}
	l.reaped = l.collect(l.reaped)
	for _, c := range l.reaped {
		switch {
		case c.Err != nil:
			l.fail(c.Err)
		case c.ID == sendID:
			l.sendCompleted()
		case c.ID == noteID:
			l.notes--
		case c.ID == accessID:
			l.accessCompleted()
		default:
			l.received(c)
		}
		// Frames are numbered by their order, so none may follow one that was dropped.
		if l.err != nil {
			break
		}
	}
	return len(l.reaped) > 0
}

func (l *link) Poll() bool {
	if l.reported {
		return false
	}
	if l.set != nil && l.set.watcher == nil {
		l.leaveList()
	}
	progressed := l.reap() || l.arrived.Len() > 0 || l.readyDue
	for budget := flow.Receives; budget > 0 && l.arrived.Len() > 0; budget-- {
		l.deliverNext()
	}
	l.obeyRecall()
	l.post()
	if l.flow.NoteDue() && l.notes < flow.MaxNotes && l.err == nil {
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
