// Package shm links processes on one host through rings in a memfd, and reaches their memory by
// cross-memory attach or by mapping it. It leaves no name in any file system.
//
// It needs Linux. On macOS, New and Check say so, and a Block is private memory.
package shm

import (
	"time"

	"github.com/muster-ft/muster/internal/cost"
)

// Config configures the transport.
type Config struct {
	// JobSize scales the rings, of which there may be one for each pair.
	JobSize int
	// Memory holds the allocations that peers may map. It may be nil.
	Memory *Memory
}

// Cost returns what shared memory costs on a current server.
func Cost() cost.Rail {
	return cost.Rail{
		Latency: 300 * time.Nanosecond,
		Copy:    cost.Path{Bandwidth: 11e9},
		Direct:  cost.Path{Overhead: 1500 * time.Nanosecond, Bandwidth: 16e9},
		Mapped:  cost.Path{Overhead: 100 * time.Nanosecond, Bandwidth: 40e9},
	}
}
