package mesh

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"os"
	"strings"

	"github.com/muster-ft/muster/internal/host/sys"
)

// Place is where a process runs.
type Place struct {
	// Host is equal for the processes of one host, and Pool for those that may use the same Cores of it.
	Host, Pool uint64
	Cores      int
	// Machine is equal for the processes of one kernel, whatever their namespaces.
	Machine uint64
	// Domain is equal for those that name the same failure domain, and zero for one that names none.
	Domain uint64
	// SharesMemory is set for one that has the transport for that.
	SharesMemory bool
	// MPI is set for one that uses the C library.
	MPI bool
}

// PlaceOf reads a card. It reports false without one.
func PlaceOf(encoded []byte) (Place, bool) {
	var c card
	if encoded == nil || json.Unmarshal(encoded, &c) != nil {
		return Place{}, false
	}
	// The host is the boot id, a space and the network namespace.
	machine, _, _ := strings.Cut(c.Host, " ")
	place := Place{Host: hashOf(c.Host), Pool: c.Pool, Cores: c.Cores, Machine: hashOf(machine), MPI: c.MPI}
	_, place.SharesMemory = c.Transports["shm"]
	if c.Domain != "" {
		place.Domain = cmp.Or(hashOf(c.Domain), 1)
	}
	return place, true
}

func hashOf(text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64()
}

func ownCores() (pool uint64, cores int) {
	set, cores := sys.Cores()
	return hashOf(set), cores
}

// hostID is equal for processes that share a kernel and a network namespace. It only picks the
// rails to try: the handshake proves them.
func hostID() string {
	if id := sys.Namespace("net"); id != "" {
		return id
	}
	name, _ := os.Hostname() // without a name, every such process looks local and the handshake decides
	return name
}
