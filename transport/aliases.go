package transport

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// This file has what a transport must name from the packages beneath this one. An alias makes the
// exported fields and methods of its type public for good, and release/api.txt records them.

// The limits of a frame. They are the same on every link, so that a frame can move from one to another.
const (
	MaxHead    = wire.MaxHead
	MaxPayload = wire.MaxPayload
)

// MaxStaged is the largest Get or Put for which a [Lender] does not hold on to the caller's buffer.
const MaxStaged = wire.MaxStaged

// Watcher tells a link when a file descriptor is ready. A link without one uses a [Waker].
//
//	Watch(fd int, interest Interest, ready func()) error
//	Unwatch(fd int)
//
// After Watch, ready is called again and again for as long as fd meets the interest, but never during a
// call on the link. A second Watch of fd replaces the first. Unwatch must come before fd is closed.
// Call both only from the link's methods and from ready.
type Watcher = poll.Watcher

// Interest is the state of a descriptor that a link waits for.
type Interest = poll.Interest

// The interests.
const (
	Readable           = poll.Readable
	ReadableOrWritable = poll.ReadableOrWritable
)

// Region describes a buffer to the peer of a [Direct] link. It is a value, and the zero Region is empty.
//
//	func (r Region) WithKey(label string, key []byte) (Region, bool)
//	func (r Region) Key(label string) []byte
//
// The owner's link puts in what the peer needs to reach the buffer, such as an address and a remote key or
// a device's handle, and the peer's link reads it. Several transports may lend one buffer, so each uses its
// own name as the label. A label and a key each have 1 to 255 bytes, and a region has room for about 1 KiB of
// them; beyond that WithKey returns false. Key returns nil for an unknown label. Its result has come from
// the peer, so check it, and do not change it.
type Region = wire.Region

// Cost is what a link expects its transfers to take. It chooses the protocol for each size of message,
// so rough figures will do.
//
//	Latency time.Duration // one way, for a small frame
//	Copy    Speed         // of Send and SendChunk
//	Direct  Speed         // of Get and Put; zero unless the link is Direct
//	Mapped  Speed         // the same, for a buffer that is Registered
//	Distant bool          // a round trip costs more than one more copy of a message of a few frames
//	Streams bool          // the receiver copies such a message out while the sender still copies it in
type Cost = cost.Rail

// Speed is the cost of one way to move bytes.
//
//	Overhead  time.Duration // paid once for each operation
//	Bandwidth float64       // in bytes a second
type Speed = cost.Path
