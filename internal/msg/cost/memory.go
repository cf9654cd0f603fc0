package cost

import "github.com/muster-ft/muster/internal/base/wire"

// Memory is the kind of memory at one end of a transfer.
type Memory uint8

// The kinds.
const (
	Host      Memory = iota
	Staged           // a device's, which the links reach through pinned pieces
	Shareable        // a device's, which can also copy from a peer's device or be copied from
)

// SmallStaged is the largest message from a device that is copied to the host whole. The calls of the driver then
// cost more than the copies do.
const SmallStaged = wire.MaxPayload

// OnDevice is Rendezvous for a message with an end on a device. One copy between devices beats two across the bus at
// any size. Otherwise the data goes in chunks, since a piece is too short for a get or a put to repay its round trip.
func (o Override) OnDevice(size int, from, to Memory) Protocol {
	if from != Shareable || to != Shareable {
		return Copy
	}
	for _, band := range o {
		if size <= band.Limit && band.Protocol != Eager {
			if band.Protocol == Get || band.Protocol == Split {
				return Get
			}
			return Copy
		}
	}
	return Get
}

// StagingPiece is how much of a message to stage at once. With four pieces the copy out, the link and the copy in
// overlap, but a piece must be long enough to repay the calls of the driver.
func StagingPiece(size int) int { return max(size/4, 128<<10) }
