// Package verbs links processes over InfiniBand and RoCE v2, with a rail for each active port. Frames
// go by send and receive on a reliable connection, and gets and puts by RDMA read and write.
//
// It needs cgo, libibverbs and the build tag verbs. Without the tag it only says so.
package verbs

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/cost"
)

// ErrNotBuilt is the error of a program that was built without the tag.
var ErrNotBuilt = errors.New("this build has no verbs transport: install libibverbs-dev and a C compiler, and build with -tags verbs")

// Config configures the transport.
type Config struct {
	// Devices selects rails, as in Rails.
	Devices []string
	// Interfaces selects the network over which links are authenticated and set up, as in tcp.Rails.
	Interfaces []string
	// Memory holds the allocations that are worth keeping registered. It may be nil.
	Memory *Memory
	// Logger may be nil.
	Logger *zap.Logger
}

// Rail is a port, as the transport sees it.
type Rail struct {
	// Name is the device and the port, as in mlx5_0:1.
	Name    string
	Address string
	// Refused says why the port is not used, or is empty.
	Refused string
}

// Cost returns what a rail of 100 Gbit/s is assumed to cost. Nothing here has been measured.
func Cost() cost.Rail {
	// Ordinary memory is registered at both ends for each message. An allocation needs only a window.
	const registration, window = 25 * time.Microsecond, 10 * time.Microsecond
	return cost.Rail{
		Latency: 2 * time.Microsecond,
		Copy:    cost.Path{Bandwidth: 5e9},
		Direct:  cost.Path{Overhead: 2 * registration, Bandwidth: 8e9},
		Mapped:  cost.Path{Overhead: window, Bandwidth: 12e9},
	}
}
