//go:build verbs

package verbs

import (
	"encoding/binary"
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// Each device has its own key to a buffer, and a get or a put uses several rails. So this
// transport's key in a region is a list, with an entry for each of the owner's rails that has lent the buffer.
const (
	keyLabel = "verbs"
	// An entry is the rail's index in one byte, the address in eight and the device's key in four.
	entrySize = 1 + 8 + 4
	maxRails  = 32
	// maxEntries fit the 255 bytes of a key.
	maxEntries = 255 / entrySize
)

// remoteOf returns the start of a region as one of its owner's rails knows it.
func remoteOf(region wire.Region, rail int) (ibv.Remote, bool) {
	for entry := range slices.Chunk(region.Key(keyLabel), entrySize) {
		if len(entry) == entrySize && int(entry[0]) == rail {
			return ibv.Remote{Address: binary.LittleEndian.Uint64(entry[1:]), Key: binary.LittleEndian.Uint32(entry[9:])}, true
		}
	}
	return ibv.Remote{}, false
}

func wantsKey(region wire.Region, rail int) bool {
	_, has := remoteOf(region, rail)
	return !has && len(region.Key(keyLabel)) < maxEntries*entrySize
}

// withKey adds the entry of a rail. It reports false if other transports' keys have filled the region.
func withKey(region wire.Region, rail int, start ibv.Remote) (wire.Region, bool) {
	entries := append(slices.Clone(region.Key(keyLabel)), byte(rail))
	entries = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(entries, start.Address), start.Key)
	return region.WithKey(keyLabel, entries)
}
