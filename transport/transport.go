// Package transport defines the byte transfer layer (BTL): links that carry frames between two
// members of a job. A link knows nothing of matching, order across links or retransmission.
//
// Programs use package ft. To give them a new way to reach peers, implement [Transport] and [Link], check
// them with package transporttest, and pass them to ft.WithCustomTransport. docs/writing-a-transport.md is the guide.
//
// The interfaces never gain a method: a new ability is an optional interface, as [Direct] and [Parker] are.
package transport

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/muster-ft/muster/internal/base/wire"
)

// Transport is one way to reach peers. It supplies plain connections, over which the caller proves that
// both ends belong to the job, and then turns them into links. It is safe for concurrent use.
type Transport interface {
	// Name is the same in every process. It pairs a transport with its like at the peer.
	Name() string
	// Card says, in UTF-8 text, how to reach this process. It is published once, before Listen is called.
	Card() []byte
	// Routes lists the rails that may lead to the owner of a card. If none does, the list is empty; an
	// error is for a card that cannot be read, and keeps this rank from joining. It must not block.
	Routes(card []byte, sameHost bool) ([]Route, error)
	// Listen starts to hand incoming connections to accept, and returns. It listens beyond this host
	// only if wide, and may be called again to widen. An error keeps this rank from joining.
	Listen(wide bool, accept func(net.Conn)) error
	// Rail names, in at most 48 bytes, the local rail that a connection uses. Peers find that name in their Routes.
	Rail(conn net.Conn) string
	// Open makes a link of an authenticated connection, and may block to talk over it. The caller closes the
	// connection afterwards, so a link that needs it keeps a duplicate.
	Open(conn net.Conn, dialed bool) (Link, error)
	// Close stops listening, and returns when accept will not be called again. Links are not affected.
	Close() error
}

// Route is one of a peer's rails.
type Route struct {
	// Rail is the name that the peer gives it.
	Rail string
	// Addresses are tried at once, and the first to prove itself is kept. Their connections must support deadlines.
	Addresses []func(context.Context) (net.Conn, error)
}

// Link carries frames and chunks to one peer, in order, until it breaks. A frame is a small message with
// a head and a payload, and a chunk is a piece of a large transfer.
//
// No method blocks, and the caller makes one call at a time.
type Link interface {
	// Traits may be called before Start, and never change.
	Traits() Traits
	// Start begins the link's life. The link calls sink only from Poll and from watcher's callbacks.
	Start(watcher Watcher, sink Sink) error
	// Send copies one frame, with a head of 1 to MaxHead bytes and a payload of up to MaxPayload. It returns
	// false when the link is full; Sink.Ready follows when there may be room.
	Send(head, payload []byte) bool
	// SendChunk takes a leading part of data and returns its length, which is 0 when the link is
	// full. The link may go on reading that part until Release.
	SendChunk(id uint64, offset int, data []byte) int
	// Release ends the link's use of the data of chunks with this id. They are still delivered.
	Release(id uint64)
	// Flush reports whether all that was accepted has left this process. If not, Sink.Ready follows.
	Flush() bool
	// Poll delivers some of what has arrived, and reports whether there was anything. Sink.Ready follows
	// if more is left, and when more arrives.
	Poll() bool
	// Close frees the link, which may not have been started. Unless it is zero, the peer is told the
	// farewell if that is possible.
	Close(farewell Farewell)
}

// Traits describe a link. Chunk and Cost.Copy.Bandwidth are required, and the rest may be zero.
type Traits struct {
	_ [0]func() // not comparable, so that a field of any type can be added

	Cost Cost
	// Chunk is the most that SendChunk takes.
	Chunk int
	// Lossless links deliver whatever they accepted, even after they break, so no copy is kept. If one breaks
	// with neither a Farewell nor ErrPeerGone, this rank has to leave the job. Other links are dialed again.
	Lossless bool
	// Lender is set for a Direct link whose copying is done by a device.
	Lender Lender
	// Referee is set for a Direct link whose ends share memory. Messages use direct access only on a link
	// that has one or a Lender. Transports in other modules leave it nil: its methods may change.
	Referee wire.Referee
	// Sharer is set for a Direct link whose peer may reach a window by itself. They leave this nil too.
	Sharer wire.Sharer
}

// Validate names a field with which no link can work. A rank that dials such a link leaves the job with that error.
func (t Traits) Validate() error {
	if t.Chunk <= 0 {
		return fmt.Errorf("its Traits.Chunk is %d, and must be above zero", t.Chunk)
	}
	if b := t.Cost.Copy.Bandwidth; b <= 0 || math.IsNaN(b) || math.IsInf(b, 0) {
		return fmt.Errorf("its Traits.Cost.Copy.Bandwidth is %v, and must be finite and above zero", b)
	}
	return nil
}

// Sink receives from a link. Slices are valid during the call only. A sink may send on the link
// during a call, but must not poll or close it.
type Sink interface {
	// Frame delivers a frame. The link has checked that it is within the limits of Send.
	Frame(head, payload []byte)
	// Target returns where the next n bytes of a chunk belong, or nil to have them buffered. It saves a copy,
	// and a link need not call it. The link may write there only until Poll returns.
	Target(id uint64, offset, n int) []byte
	// Chunk delivers a chunk or a part of one. data may be the slice that Target gave.
	Chunk(id uint64, offset int, data []byte)
	// Ready asks for the link to be polled and flushed.
	Ready()
	// Broken says, once, that nothing more will arrive. err may be a Farewell or ErrPeerGone.
	Broken(err error)
}

// Parker is a link that is cheap enough to poll all the time, as memory is. It need call Sink.Ready for
// arrivals only while it is parked, which is while its caller sleeps.
type Parker interface {
	// Park asks the peer for a wake-up. The caller polls once more afterwards.
	Park()
	Unpark()
}

// Farewell is a close code: one byte that says why a link was closed. A link only carries it, from Close
// at one end to Sink.Broken at the other. Zero gives no reason.
type Farewell uint8

func (f Farewell) Error() string { return fmt.Sprintf("the peer closed the link (%d)", uint8(f)) }

var (
	// ErrPeerGone is proof from the kernel that the peer's process has ended, and has the peer declared
	// failed at once. A closed connection is no such proof.
	ErrPeerGone = errors.New("the peer's process has ended")
	// ErrCorrupt means that the peer broke the link's framing.
	ErrCorrupt = errors.New("corrupt frame")
)
