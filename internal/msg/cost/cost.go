// Package cost chooses the send protocol for a message from what its rail costs.
package cost

import (
	"math"
	"time"
)

// Protocol is a way to move one message.
type Protocol uint8

// The protocols. From Copy on they are rendezvous: no data moves until the receive has matched.
const (
	Inline   Protocol = iota // data shares the envelope's cache line
	Eager                    // data follows the envelope, by copy
	Buffered                 // the sender copies and returns; another protocol carries the copy
	Copy                     // pipelined copy-in/out, striped over rails
	Get                      // the receiver reads the sender's memory
	Put                      // the sender writes the receiver's memory
	Split                    // Get for the first half and Put for the second, at once

	Protocols = int(Split) + 1
)

var names = [Protocols]string{"inline", "eager", "buffered", "copy", "get", "put", "split"}

func (p Protocol) String() string { return names[p] }

// Path is the price of one way to move bytes. Package transport exports it as Speed.
type Path struct {
	_ [0]func() // not comparable, so that a field of any type can be added

	// Overhead is paid once for each operation: system calls and memory registration.
	Overhead time.Duration
	// Bandwidth is in bytes a second. Zero means that the path does not exist.
	Bandwidth float64
}

func (p Path) seconds(size int) float64 {
	if p.Bandwidth == 0 {
		return math.Inf(1)
	}
	return p.Overhead.Seconds() + float64(size)/p.Bandwidth
}

// Rail describes a rail to the model. Package transport exports it as Cost, so an exported field or method is public.
type Rail struct {
	_ [0]func() // not comparable, so that a field of any type can be added

	// Latency is the one-way time of a small frame.
	Latency time.Duration
	// Distant is set where a round trip costs more than the further copy of a message in several frames.
	Distant bool
	// Streams is set where such a message is copied out while the rest of it is copied in.
	Streams bool
	// Copy moves bytes into the rail, or out of it.
	Copy Path
	// Direct reaches the peer's ordinary memory, and Mapped the memory that it shares.
	Direct, Mapped Path
}

// Message is what the model needs to know about a transfer.
type Message struct {
	Size int
	// Mapped is set when the sender's buffer is in shared memory.
	Mapped bool
	// CanGet and CanPut are set when the other end's buffer can be reached directly.
	CanGet, CanPut bool
	// Alone is set when the sender is unlikely to be running while the receiver does.
	Alone bool
	// Prefer, if it is Get or Put, takes the place of Split when the other end has its own copying to do.
	Prefer Protocol
}

// lateReceiver is what a rendezvous is expected to lose by waiting for its receive to be posted.
const lateReceiver = 500 * time.Nanosecond

// wakeUp is what it costs to get a sender that is not running to do its share.
const wakeUp = 20 * time.Microsecond

// eagerLimit returns the largest size, up to most, at which sending eagerly beats a rendezvous.
func (r Rail) eagerLimit(most int) int {
	return r.lastWin(most, func(size int) float64 { return 2 * r.Copy.seconds(size) })
}

// streamLimit is eagerLimit for a message that is copied out, but for one chunk, while it is copied in.
func (r Rail) streamLimit() int {
	return r.lastWin(MaxEager, func(size int) float64 { return r.Copy.seconds(size + min(size, PipelineChunk)) })
}

func (r Rail) lastWin(most int, copying func(size int) float64) int {
	const step = 1 << 10
	limit := step
	for size := 2 * step; size <= most; size += step {
		_, rendezvous := r.cheapest(Message{Size: size, CanGet: true, CanPut: true})
		if r.Latency.Seconds()+copying(size) > rendezvous+lateReceiver.Seconds() {
			break
		}
		limit = size
	}
	return limit
}

// rendezvous returns the cheapest protocol for a matched message.
func (r Rail) rendezvous(m Message) Protocol {
	protocol, _ := r.cheapest(m)
	if protocol == Split && (m.Prefer == Get || m.Prefer == Put) {
		return m.Prefer
	}
	return protocol
}

func (r Rail) cheapest(m Message) (Protocol, float64) {
	hop := r.Latency.Seconds()
	direct := r.Direct
	if m.Mapped && r.Mapped.Bandwidth > 0 {
		direct = r.Mapped
	}
	// Copying in and out overlap, but for one chunk, only while both ends run.
	best, least := Copy, 3*hop+r.Copy.seconds(m.Size)+r.Copy.seconds(min(m.Size, PipelineChunk))
	sender := 0.0
	if m.Alone {
		sender = wakeUp.Seconds()
		least = 3*hop + sender + 2*r.Copy.seconds(m.Size)
	}
	consider := func(possible bool, p Protocol, seconds float64) {
		if possible && seconds < least {
			best, least = p, seconds
		}
	}
	consider(m.CanGet, Get, 2*hop+direct.seconds(m.Size))
	consider(m.CanPut, Put, 3*hop+sender+r.Direct.seconds(m.Size))
	consider(m.CanGet && m.CanPut && !m.Alone, Split, 4*hop+direct.seconds(m.Size/2))
	return best, least
}

// PipelineChunk is the typical piece of a pipelined copy.
const PipelineChunk = 16 << 10
