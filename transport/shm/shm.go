// Package shm links processes on one host through rings in a memfd, and reaches their memory by
// cross-memory attach or by mapping it. It leaves no name in any file system.
//
// It needs Linux. On macOS, New says so.
package shm

import "github.com/muster-ft/muster/internal/host/alloc"

// Config configures the transport.
type Config struct {
	_ [0]func() // not comparable, so that a field of any type can be added

	// JobSize scales the links, of which there may be one for each pair.
	JobSize int
	// Memory holds the allocations that peers may map. It may be nil.
	Memory *alloc.Shared
}
