package wiring

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// Devices serves the layers above where they use device memory by themselves.
type Devices interface {
	Download(ctx context.Context, id uint64, b datatype.Buffer, op *p2p.Op) (datatype.Buffer, error)
	Hold(b datatype.Buffer) (held datatype.Buffer, release func(), err error)
	LeaveIfLost(err error) error
}
