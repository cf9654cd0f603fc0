package network

import (
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/transport"
)

// pollBatch is the most packets that one Poll delivers.
const pollBatch = 8

// streamLink is like a TCP link.
type streamLink struct {
	*socket
	borrowed
	sink    transport.Sink
	unwatch func()
	full    bool
	broken  bool
}

func newStreamLink(c *conn) *streamLink {
	c.handles++
	return &streamLink{socket: c.socket, unwatch: func() {}}
}

func (l *streamLink) Traits() transport.Traits {
	return transport.Traits{Cost: cost.TCP(), Chunk: network.Chunk}
}

func (l *streamLink) Start(watcher poll.Watcher, sink transport.Sink) error {
	l.sink = sink
	l.unwatch = watcher.(*Poller).add(l.ready, func() {
		l.full = l.full && !l.hasRoom()
		sink.Ready()
	})
	return nil
}

func (l *streamLink) ready() bool {
	return l.arrived.Len() > 0 && !l.broken || l.full && l.hasRoom()
}

func (l *streamLink) hasRoom() bool { return l.peer.hasRoomFor(l.owner) }

func (l *streamLink) reserveRoom() bool {
	sending(false)
	room := l.hasRoom()
	l.full = l.full || !room
	return room
}

func (l *streamLink) Send(head, payload []byte) bool {
	if !l.reserveRoom() {
		return false
	}
	l.send(newFrame(head, payload))
	return true
}

func (l *streamLink) SendChunk(id uint64, offset int, data []byte) int {
	if !l.reserveRoom() {
		return 0
	}
	p := l.newChunk(id, offset, data)
	l.send(p)
	return len(p.data)
}

func (l *streamLink) Flush() bool { return true }

func (l *streamLink) Poll() bool {
	if l.arrived.Len() == 0 || l.broken {
		return false
	}
	for batch := 1 + sched.N(pollBatch); batch > 0 && l.arrived.Len() > 0 && !l.broken; batch-- {
		if p := l.take(); p.kind == hangUp {
			l.broken = true
			l.sink.Broken(p.err)
		} else {
			p.deliverTo(l.sink)
		}
	}
	l.peer.owner.Stir()
	return true
}

func (l *streamLink) Close(farewell transport.Farewell) {
	l.unwatch()
	l.releaseAll()
	if farewell != 0 && l.hasRoom() {
		l.send(&packet{kind: hangUp, err: farewell})
	}
	l.broken = true
	l.release()
}
