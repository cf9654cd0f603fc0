package wiring

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// Devices serves the layers above where they use device memory by themselves.
type Devices interface {
	Download(ctx context.Context, b datatype.Buffer) (datatype.Buffer, error)
	LeaveIfLost(err error) error
}
