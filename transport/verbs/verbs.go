// Package verbs links processes over InfiniBand and RoCE v2, with a rail for each active port. Frames
// go by send and receive on a reliable connection, and gets and puts by RDMA read and write.
//
// It needs cgo, libibverbs and the build tag verbs. Without the tag it only says so.
package verbs

import (
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/alloc"
)

// Config configures the transport.
type Config struct {
	// Devices selects rails, as in Rails.
	Devices []string
	// Interfaces selects the network over which links are authenticated and set up, as in tcp.Rails.
	Interfaces []string
	// Memory holds the allocations that are worth keeping registered. It may be nil.
	Memory *alloc.Registered
	// Logger may be nil.
	Logger *zap.Logger
}
