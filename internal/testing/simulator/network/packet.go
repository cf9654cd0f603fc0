package network

import (
	"bytes"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/transport"
)

type packetKind uint8

const (
	greeting packetKind = iota // bytes of a handshake
	frame
	chunk
	hangUp // the last
)

type packet struct {
	kind       packetKind
	head, data []byte
	id         uint64 // of a chunk
	offset     int
	err        error // of a hangUp
	size       int
	due        time.Duration
}

func newFrame(head, payload []byte) *packet {
	sched.Fold(uint64(head[0])<<32 | uint64(len(payload)))
	network.Traffic.countFrame(head, payload)
	both := slices.Concat(head, payload)
	return &packet{kind: frame, head: both[:len(head)], data: both[len(head):]}
}

// inbox is what one end of a link has been sent.
type inbox struct {
	arrived fifo.Queue[*packet]
	unread  int // bytes, with those that are on their way
}

func (in *inbox) hasRoomFor(sender *sched.Process) bool {
	return in.unread < network.Window && (len(network.clogs) == 0 || network.clogs[sender] == 0)
}

func (in *inbox) reserve(p *packet) {
	const overhead = 64
	p.size = overhead + len(p.data)
	in.unread += p.size
}

func (in *inbox) take() *packet {
	p := in.arrived.Pop()
	in.unread -= p.size
	return p
}

// deliverTo hands a frame or a chunk to a sink.
func (p *packet) deliverTo(sink transport.Sink) {
	data := p.data
	p.data = nil
	if p.kind == frame {
		sink.Frame(p.head, data)
		return
	}
	if target := sink.Target(p.id, p.offset, len(data)); target != nil {
		copy(target, data)
		data = target
	}
	sink.Chunk(p.id, p.offset, data)
}

// borrowed are chunks whose data is still the sender's own. They are read as late as a link may read them.
type borrowed []*packet

func (b *borrowed) newChunk(id uint64, offset int, data []byte) *packet {
	p := &packet{kind: chunk, id: id, offset: offset, data: data[:min(len(data), network.Chunk)]}
	*b = append(*b, p)
	network.Traffic.Bytes += len(p.data)
	return p
}

// Release is transport.Link's.
func (b *borrowed) Release(id uint64) {
	*b = slices.DeleteFunc(*b, func(p *packet) bool {
		if p.id == id {
			p.data = bytes.Clone(p.data)
		}
		return p.id == id
	})
}

func (b *borrowed) releaseAll() {
	for len(*b) > 0 {
		b.Release((*b)[0].id)
	}
}
