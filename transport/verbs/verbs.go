// Package verbs links processes over InfiniBand and RoCE v2, with a rail for each active port. Frames
// go by send and receive on a reliable connection, and gets and puts by RDMA read and write.
//
// It needs cgo, libibverbs and the build tag verbs. Without the tag it only says so.
package verbs

import (
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/nic"
)

// Config configures the transport.
type Config struct {
	// Devices selects rails, as in Rails.
	Devices []string
	// Interfaces selects the network over which links are authenticated and set up, as in tcp.Rails.
	Interfaces []string
	// Fabric is what the MUSTER_VERBS_* variables set.
	Fabric nic.Fabric
	// Memory holds the allocations that are worth keeping registered. It may be nil.
	Memory *alloc.Registered
	// Logger may be nil.
	Logger *zap.Logger
}

// Rails is [Config.Rails] for a fabric with the default settings. Each selector is a device, or a device
// and a port as in mlx5_0:1, with patterns and exclusions as in tcp.Rails. With none, every active port is used.
func Rails(selectors []string) ([]nic.Rail, error) { return Config{Devices: selectors}.Rails() }
