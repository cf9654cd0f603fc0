package resilient

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// A checkpoint is on the host, wherever its pieces were, so it outlives a device.

func (e *Epoch) pack(ctx context.Context, b datatype.Buffer, packed []byte) error {
	if b.OnDevice() {
		return e.afterDevice(accel.Of(b).Read(ctx, packed))
	}
	b.Pack(packed, 0)
	return nil
}

func (e *Epoch) unpack(ctx context.Context, b datatype.Buffer, packed []byte) error {
	if b.OnDevice() {
		return e.afterDevice(accel.Of(b).Write(ctx, packed))
	}
	b.Unpack(packed, 0)
	return nil
}

func (e *Epoch) afterDevice(err error) error {
	if err != nil {
		locked(e.inner, func() { err = node.Of(e.inner).Engine.Control().LeaveIfLost(err) })
	}
	return e.interrupt(err)
}
