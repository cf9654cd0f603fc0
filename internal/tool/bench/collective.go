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

// timeBytes times a collective whose buffers hold so many blocks, and which must fill recv with ones.
func timeBytes(ctx context.Context, t trial, blocks int, call func(send, recv []byte) error) (values []float64, err error) {
	memory, err := newBuffers[byte](t, blocks*t.bytes)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	if values, err = timeCollective(ctx, t, func() error { return call(memory.send, memory.recv) }); err != nil {
		return nil, err
	}
	return values, onlyAt(t, 1, memory.verify(1))
}

func measureBcast(ctx context.Context, t trial) ([]float64, error) {
	return timeBytes(ctx, t, 1, func(send, recv []byte) error {
		if t.comm.Rank() == 0 {
			recv = send
		}
		return t.comm.Bcast(ctx, ft.Slice(recv), 0)
	})
}

func measureAllgather(ctx context.Context, t trial) ([]float64, error) {
	return timeBytes(ctx, t, t.comm.Size(), func(send, recv []byte) error {
		return t.comm.Allgather(ctx, ft.Slice(send[:t.bytes]), ft.Slice(recv))
	})
}

func measureAlltoall(ctx context.Context, t trial) ([]float64, error) {
	return timeBytes(ctx, t, t.comm.Size(), func(send, recv []byte) error { return t.comm.Alltoall(ctx, ft.Slice(send), ft.Slice(recv)) })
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
