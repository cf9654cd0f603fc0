package ft

import (
	"context"
	"errors"
	"reflect"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/value"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// SendValue sends any value that [encoding/gob] can encode in less than 2 GiB, or a nil pointer.
// It sends a copy, and otherwise waits and fails as [Comm.Send] does.
func SendValue[T any](ctx context.Context, c *Comm, v T, dst, tag int) error {
	const op = "SendValue"
	if ctx == nil {
		return newError(op, c.Rank(), errNilContext)
	}
	encoded, err := value.EncodeContext(ctx, &v)
	if err != nil && errors.Is(err, ctx.Err()) {
		return newError(op, c.Rank(), err)
	} else if err != nil {
		return newError(op, c.Rank(), fault.Invalid("encoding a %v: %v", reflect.TypeFor[T](), err))
	}
	return c.send(ctx, Slice(encoded), &p2p.Op{Name: op, Rank: dst, Tag: tag, Attended: true})
}

// RecvValue receives what SendValue sent. A message that is no T is consumed, and is [ErrInvalid].
// Otherwise it waits and fails as [Comm.Recv] does.
func RecvValue[T any](ctx context.Context, c *Comm, src, tag int) (T, Status, error) {
	const op = "RecvValue"
	var v, zero T
	if err := c.enter(ctx, op); err != nil {
		return zero, Status{}, err
	}
	encoded, received, err := c.c.RecvBytes(ctx, &p2p.Op{Name: op, Rank: src, Tag: tag}, comm.MaxAllocated)
	status := Status(received)
	if err := c.leave(op, err); err != nil || src == ProcNull {
		return zero, status, err
	}
	if err := value.Decode(encoded, &v); err != nil {
		return zero, status, newError(op, c.rank,
			fault.Invalid("the message from rank %d is not a %v: %v", status.Source, reflect.TypeFor[T](), err))
	}
	return v, status, nil
}
