//go:build verbs

package verbs

import (
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs/internal/flow"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// inbound is the receiving half of a link. Each receive has a small buffer of the link's own, and a large one
// while the link holds a set of the pool's.
//
// The receives are the queue pair's own, and not in a shared receive queue. One of those is smaller than the sum
// of its links' credit, or it saves nothing, so it runs dry when the process is frozen. The senders must then retry
// for ever, and Soft-RoCE gives up after seven ack timeouts whatever it is told.
type inbound struct {
	large   ibv.Local
	isLarge [flow.Receives]bool // from its posting until its message has been delivered

	greeted bool
	arrived fifo.Queue[arrival]
	parts   []byte // the messages so far that are to be continued
}

// arrival is a message that has not been delivered.
type arrival struct {
	index, length int
	continued     bool
}

func (l *link) receiveBuffer(i int) ibv.Local {
	if l.isLarge[i] {
		return l.large.Part(i*largeSize, largeSize)
	}
	return l.own.Part(i*smallSize, smallSize)
}

func (l *link) awaitMessage(i int) {
	if l.err == nil {
		l.isLarge[i] = l.large.Region != nil && !l.recalled.Load()
		l.flow.Posted(l.isLarge[i])
		l.must(l.queue.Receive(l.requestID(i), l.receiveBuffer(i)))
	}
}

func (l *link) received(c ibv.Completion) {
	header := flow.Header(c.Immediate)
	if header.IsNote() && c.Length > 0 {
		l.fail(transport.ErrCorrupt)
	}
	l.must(l.flow.Arrived(header))
	if l.err != nil {
		return
	}
	l.greeted = true
	l.readyDue = l.readyDue || l.refused && header.Credit() > 0
	if header.IsNote() {
		l.awaitMessage(int(c.ID))
	} else {
		l.arrived.Push(arrival{int(c.ID), c.Length, header.IsContinued()})
	}
}

func (l *link) deliverNext() {
	a := l.arrived.Pop()
	if err := l.assemble(l.receiveBuffer(a.index).Bytes[:a.length], a.continued); err != nil {
		l.arrived = fifo.Queue[arrival]{}
		l.fail(err)
	}
	if l.err == nil && (a.continued || a.length > smallSize) {
		l.large = l.hub.pool.use(l.seat)
	}
	l.awaitMessage(a.index)
	l.flow.Delivered()
}

// assemble delivers the records of a message, with those of the parts before it.
func (l *link) assemble(message []byte, continued bool) error {
	switch {
	case l.parts == nil && !continued:
		return deliver(message, l.sink)
	case len(l.parts)+len(message) > largeSize:
		return transport.ErrCorrupt
	case l.parts == nil:
		l.parts = takeUnregistered()
	}
	l.parts = append(l.parts, message...)
	if continued {
		return nil
	}
	whole := l.parts
	l.parts = nil
	defer giveUnregistered(whole)
	return deliver(whole, l.sink)
}

// obeyRecall has the peer use up the large buffers that the pool wants back, and returns them once it has.
func (l *link) obeyRecall() {
	if !l.recalled.Load() {
		return
	}
	inUse := l.isLarge != [flow.Receives]bool{}
	l.flow.Recall(inUse)
	if !inUse {
		l.large = ibv.Local{}
		l.hub.pool.takeBack(l.seat)
	}
}
