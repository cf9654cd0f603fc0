//go:build verbs

package verbs

import (
	"math/bits"
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// Each device has its own key to a buffer, and a get or a put must be able to move to another rail.
// So a region holds several: Handle and Offset are four 32-bit words, of which the first is the set of
// the owner's rails that have a key, and the rest are those keys in order.
const (
	maxRails = 32
	maxKeys  = 3
	// regionMark is set in Address. No process has such an address, so another transport cannot use
	// a region by mistake.
	regionMark = 1 << 63
	// registeredSegment is the Segment of an allocation, which the cost model prices as mapped.
	registeredSegment = 1
)

func keysOf(region wire.Region) (rails uint32, keys []uint32) {
	rails = uint32(region.Handle)
	all := [maxKeys]uint32{uint32(region.Handle >> 32), uint32(region.Offset), uint32(region.Offset >> 32)}
	return rails, all[:min(bits.OnesCount32(rails), maxKeys)]
}

// placeOf returns where the key of a rail belongs, and whether it is there.
func placeOf(rails uint32, rail int) (int, bool) {
	bit := uint32(1) << rail
	return bits.OnesCount32(rails & (bit - 1)), rails&bit != 0
}

// remoteOf returns the start of a region as one of its owner's rails knows it.
func remoteOf(region wire.Region, rail int) (ibv.Remote, bool) {
	rails, keys := keysOf(region)
	i, ok := placeOf(rails, rail)
	if !ok || i >= len(keys) || region.Address&regionMark == 0 {
		return ibv.Remote{}, false
	}
	return ibv.Remote{Address: region.Address &^ regionMark, Key: keys[i]}, true
}

func wantsKey(region wire.Region, rail int) bool {
	rails, keys := keysOf(region)
	_, has := placeOf(rails, rail)
	return !has && len(keys) < maxKeys
}

// withKey adds the key of a rail that the region wants.
func withKey(region wire.Region, rail int, key uint32) wire.Region {
	rails, keys := keysOf(region)
	i, _ := placeOf(rails, rail)
	var all [maxKeys]uint32
	copy(all[:], slices.Insert(keys, i, key))
	region.Handle = uint64(rails|1<<rail) | uint64(all[0])<<32
	region.Offset = uint64(all[1]) | uint64(all[2])<<32
	return region
}
