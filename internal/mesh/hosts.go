package mesh

import (
	"encoding/json"
	"hash/fnv"
)

// HostOf returns a number that is equal for the cards of one host. It reports false without a card.
func HostOf(encoded []byte) (uint64, bool) {
	var c card
	if json.Unmarshal(encoded, &c) != nil {
		return 0, false
	}
	hash := fnv.New64a()
	hash.Write([]byte(c.Host))
	return hash.Sum64(), true
}
