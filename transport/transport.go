// Package transport defines the byte transfer layer (BTL): links that carry frames between two
// members of a job. A link knows nothing of matching, order across links or retransmission.
//
// No method of a Link blocks, and the caller makes one call at a time. The interfaces never gain a
// method: a new ability is an optional interface, as [Direct] and [Parker] are. Programs use package ft.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// Transport is one way to reach peers. It supplies plain connections, and turns them into links
// once they have been authenticated. It is safe for concurrent use.
type Transport interface {
	Name() string
	// Card says how to reach this process.
	Card() []byte
	// Routes lists the rails that may lead to the owner of a card.
	Routes(card []byte, sameHost bool) ([]Route, error)
	// Listen hands incoming connections to accept. It listens beyond this host only if wide, and
	// may be called again to widen.
	Listen(wide bool, accept func(net.Conn)) error
	// Rail names the local rail that a connection uses.
	Rail(conn net.Conn) string
	// Open makes a link of an authenticated connection, which the caller closes afterwards.
	Open(conn net.Conn, dialed bool) (Link, error)
	// Close stops listening. Links are not affected.
	Close() error
}

// Route is one of a peer's rails.
type Route struct {
	// Rail is the name that the peer gives it.
	Rail string
	// Addresses are tried at once, and the first to prove itself is kept.
	Addresses []func(context.Context) (net.Conn, error)
}

// Link carries frames and chunks to one peer, in order, until it breaks.
type Link interface {
	Traits() Traits
	// Start begins the link's life. The link calls sink only from Poll and from watcher's callbacks.
	Start(watcher poll.Watcher, sink Sink) error
	// Send copies one frame, whose head is not empty, within the limits of package wire. It returns false
	// when the link is full; Sink.Ready follows when there may be room.
	Send(head, payload []byte) bool
	// SendChunk takes a leading part of data and returns its length, which is 0 when the link is
	// full. The link may go on reading that part until Release.
	SendChunk(id uint64, offset int, data []byte) int
	// Release ends the link's use of the data of chunks with this id. They are still delivered.
	Release(id uint64)
	// Flush reports whether all that was accepted has left this process. If not, Sink.Ready follows.
	Flush() bool
	// Poll delivers some of what has arrived, and reports whether there was anything.
	Poll() bool
	// Close frees the link. Unless it is zero, the peer is told the farewell if that is possible.
	Close(farewell Farewell)
}

// Traits describe a link.
type Traits struct {
	_ [0]func() // not comparable, so that a field of any type can be added

	Cost cost.Rail
	// Chunk is the most that SendChunk takes.
	Chunk int
	// Lossless links deliver whatever they accepted, even after they break, so no copy is kept.
	Lossless bool
	// Lender is set for a Direct link whose copying is done by a device.
	Lender Lender
	// Referee is set for a Direct link whose ends share memory. Messages use direct access only on a link
	// that has one or a Lender.
	Referee wire.Referee
	// Sharer is set for a Direct link whose peer may reach a window by itself.
	Sharer wire.Sharer
}

// Sink receives from a link. Slices are valid during the call only. A sink may send on the link
// during a call, but must not poll or close it.
type Sink interface {
	Frame(head, payload []byte)
	// Target returns where the next n bytes of a chunk belong, or nil to have them buffered.
	Target(id uint64, offset, n int) []byte
	// Chunk delivers a chunk or a part of one. data may be the slice that Target gave.
	Chunk(id uint64, offset int, data []byte)
	// Ready asks for the link to be polled and flushed.
	Ready()
	// Broken says that nothing more will arrive. err may be a Farewell or ErrPeerGone.
	Broken(err error)
}

// Parker is a link that is polled in memory, and calls Sink.Ready only while it is parked.
type Parker interface {
	// Park asks the peer for a wake-up. The caller polls once more afterwards.
	Park()
	Unpark()
}

// Farewell is a last word to the peer. Its meaning is the caller's.
type Farewell uint8

func (f Farewell) Error() string { return fmt.Sprintf("the peer closed the link (%d)", uint8(f)) }

var (
	// ErrPeerGone is proof from the kernel that the peer's process has ended.
	ErrPeerGone = errors.New("the peer's process has ended")
	// ErrCorrupt means that the peer broke the link's framing.
	ErrCorrupt = errors.New("corrupt frame")
)
