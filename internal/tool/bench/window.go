package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-ft/muster/ft"
)

func measurePut(ctx context.Context, t trial) ([]float64, error) {
	lines := linesOf[byte](t)
	return timeWindow(ctx, t, t.bytes, func(w *ft.Window, memory *buffers[byte], stamp byte) error {
		lines.write(memory.send, stamp)
		if err := w.Put(ft.Slice(memory.send), 1, 0); err != nil {
			return err
		}
		return w.Flush(ctx, 1)
	},
		func(memory *buffers[byte]) error { return onlyAt(t, 1, memory.verify(1)) })
}

func measureGet(ctx context.Context, t trial) ([]float64, error) {
	lines := linesOf[byte](t)
	return timeWindow(ctx, t, t.bytes, func(w *ft.Window, memory *buffers[byte], _ byte) error {
		if err := w.Get(ft.Slice(memory.send), 1, 0); err != nil {
			return err
		}
		if err := w.Flush(ctx, 1); err != nil {
			return err
		}
		return lines.read(memory.send, 0)
	},
		func(memory *buffers[byte]) error {
			memory.send, memory.recv = memory.recv, memory.send
			return onlyAt(t, 0, memory.verify(0))
		})
}

func measureAtomic(ctx context.Context, t trial) ([]float64, error) {
	var old int64
	return timeWindow(ctx, t, 1, func(w *ft.Window, memory *buffers[int64], _ byte) error {
		if err := w.FetchAndOp(ft.Slice(memory.send), ft.Value(&old), 1, 0, ft.Sum); err != nil {
			return err
		}
		return w.Flush(ctx, 1)
	}, func(memory *buffers[int64]) error { return onlyAt(t, 1, memory.verify(int64(t.warmup+t.timed))) })
}

func onlyAt(t trial, rank int, err error) error {
	if err == nil || t.comm.Rank() != rank {
		return nil
	}
	return fmt.Errorf("at rank %d: %w", rank, err)
}

// timeWindow gives the microseconds that rank 0 takes for an operation on rank 1's recv buffer and a
// flush, under one lock. The target waits in a barrier.
func timeWindow[T element](ctx context.Context, t trial, n int, operate func(w *ft.Window, memory *buffers[T], stamp byte) error, verify func(*buffers[T]) error) (values []float64, err error) {
	memory, err := newBuffers[T](t, n)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	w, err := t.comm.NewWindow(ctx, ft.Slice(memory.recv))
	if err != nil {
		return nil, err
	}
	var elapsed time.Duration
	if t.comm.Rank() == 0 {
		err = w.Lock(ctx, 1, ft.Shared)
		start := time.Now()
		for left := t.warmup + t.timed; left > 0 && err == nil; left-- {
			if left == t.timed {
				start = time.Now()
			}
			err = operate(w, memory, stamp(left))
		}
		elapsed = time.Since(start)
		err = errors.Join(err, w.Unlock(ctx, 1))
	}
	if err = errors.Join(err, t.comm.Barrier(ctx), w.Free(ctx)); err != nil {
		return nil, err
	}
	return []float64{microseconds(elapsed) / float64(t.timed)}, verify(memory)
}
