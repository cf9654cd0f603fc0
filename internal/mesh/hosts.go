package mesh

import (
	"encoding/json"
	"fmt"
	"hash/fnv"

	"golang.org/x/sys/unix"
)

// Place is where a process runs.
type Place struct {
	// Host is equal for the processes of one host, and Pool for those that may use the same Cores of it.
	Host, Pool uint64
	Cores      int
}

// PlaceOf reads a card. It reports false without one.
func PlaceOf(encoded []byte) (Place, bool) {
	var c card
	if json.Unmarshal(encoded, &c) != nil {
		return Place{}, false
	}
	return Place{Host: hashOf(c.Host), Pool: c.Pool, Cores: c.Cores}, true
}

func hashOf(text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64()
}

func ownCores() (pool uint64, cores int) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set) // no cores stands for unknown
	return hashOf(fmt.Sprint(set)), set.Count()
}
