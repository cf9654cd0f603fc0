package resilient

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// A checkpoint is on the host, wherever its pieces were, so it outlives a device.

// holds end the uses of a call's pieces that are on a device.
type holds []func()

func (h *holds) release() {
	for _, release := range *h {
		release()
	}
}

// hold comes before the survey, so that all ranks hear of a piece that its device refuses.
func (e *Epoch) hold(b datatype.Buffer, held *holds) (_ datatype.Buffer, err error) {
	var release func()
	locked(e.inner, func() { b, release, err = node.Of(e.inner).Engine.Control().Hold(b) })
	*held = append(*held, release)
	return b, err
}

func (e *Epoch) pack(ctx context.Context, b datatype.Buffer, packed []byte) error {
	if b.OnDevice() {
		return e.afterDevice(accel.Of(b).Read(ctx, packed))
	}
	b.PackAll(packed)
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
