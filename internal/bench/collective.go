package bench

import (
	"context"
	"errors"
	"time"

	"github.com/muster-ft/muster/ft"
)

func measureAllreduce(ctx context.Context, t trial) (values []float64, err error) {
	memory, err := newBuffers[float64](t, t.bytes/8)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	send, recv := ft.Slice(memory.send), ft.Slice(memory.recv)

	values, err = timeCollective(ctx, t, func() error { return t.comm.Allreduce(ctx, send, recv, ft.Sum) })
	if err != nil {
		return nil, err
	}
	return values, memory.verify(float64(t.comm.Size()))
}

func measureAgree(ctx context.Context, t trial) ([]float64, error) {
	return timeCollective(ctx, t, func() error {
		_, err := t.comm.Agree(ctx, 1)
		return err
	})
}

// timeCollective gives the mean, over calls and ranks, of the microseconds that call takes. An
// untimed barrier before each call keeps successive ones from overlapping.
func timeCollective(ctx context.Context, t trial, call func() error) ([]float64, error) {
	var total time.Duration
	for i := -t.warmup; i < t.timed; i++ {
		if err := t.comm.Barrier(ctx); err != nil {
			return nil, err
		}
		start := time.Now()
		if err := call(); err != nil {
			return nil, err
		}
		if i >= 0 {
			total += time.Since(start)
		}
	}
	// Keeps a rank that has finished from competing for a core with one that is still being timed.
	if err := t.comm.Barrier(ctx); err != nil {
		return nil, err
	}
	mean, sum := microseconds(total)/float64(t.timed), 0.0
	err := t.comm.Allreduce(ctx, ft.Value(&mean), ft.Value(&sum), ft.Sum)
	return []float64{sum / float64(t.comm.Size())}, err
}
