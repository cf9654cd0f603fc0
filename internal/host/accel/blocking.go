package accel

import (
	"cmp"
	"context"

	"github.com/muster-ft/muster/internal/base/fifo"
)

// The calls here wait, so their callers hold no lock. When ctx ends they start no further copy, and they return only
// once none is under way.

// Read fills host with the data of an extent of its size.
func (x Extent) Read(ctx context.Context, host []byte) error { return x.stage(ctx, host, false) }

// Write is the reverse of Read.
func (x Extent) Write(ctx context.Context, host []byte) error { return x.stage(ctx, host, true) }

// Await returns once a begun extent is Ready.
func (x Extent) Await(ctx context.Context) error {
	ready := make(chan struct{})
	if x.Ready(func() { close(ready) }) {
		return nil
	}
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (x Extent) stage(ctx context.Context, host []byte, write bool) (err error) {
	if !x.Begun() {
		if x, err = x.Begin(); err != nil {
			return err
		}
		defer x.End()
	}
	err = x.Await(ctx)
	d := x.Device()
	var pieces fifo.Queue[Piece]
	results := make(chan error, Depth)
	done := func(err error) { results <- err }
	for started, ended := 0, 0; ; {
		for started < x.size && err == nil {
			p, ok := d.Piece(x.size-started, pieces.Len())
			if !ok {
				break
			}
			if part := x.Part(started, started+len(p.Bytes)); write {
				copy(p.Bytes, host[started:])
				d.Copy(part, Host(p.Bytes), done)
			} else {
				d.Copy(Host(p.Bytes), part, done)
			}
			pieces.Push(p)
			started += len(p.Bytes)
		}
		if pieces.Len() == 0 {
			return err
		}
		p := pieces.Pop()
		if err = cmp.Or(<-results, err); err == nil && !write {
			copy(host[ended:], p.Bytes)
		}
		d.Return(p)
		ended += len(p.Bytes)
		if ended < x.size {
			err = cmp.Or(err, ctx.Err())
		}
	}
}
