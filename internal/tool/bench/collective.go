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
	lines, ranks := linesOf[float64](t), float64(t.comm.Size())

	values, err = timeSteps(ctx, t, func(stamp byte) error {
		lines.write(memory.send, float64(stamp))
		if err := t.comm.Allreduce(ctx, send, recv, ft.Sum); err != nil {
			return err
		}
		return lines.read(memory.recv, float64(stamp)*ranks)
	})
	if err != nil {
		return nil, err
	}
	return values, memory.verify(ranks)
}

// timeBytes times a call that sends and receives so many blocks.
func timeBytes(ctx context.Context, t trial, sent, received int, call func(send, recv []byte) error) (values []float64, err error) {
	memory, err := newBuffers[byte](t, max(sent, received)*t.bytes)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	lines := linesOf[byte](t)
	values, err = timeSteps(ctx, t, func(stamp byte) error {
		for i := range sent {
			lines.write(t.block(memory.send, i), stamp)
		}
		err := call(memory.send, memory.recv)
		for i := 0; i < received && err == nil; i++ {
			err = lines.read(t.block(memory.recv, i), stamp)
		}
		return err
	})
	if err != nil || received == 0 {
		return values, err
	}
	return values, memory.verify(1)
}

// measureBcast adds a barrier to each step, or else the root would run ahead of the others.
func measureBcast(ctx context.Context, t trial) ([]float64, error) {
	sent, received := 0, 1
	if t.comm.Rank() == 0 {
		sent, received = 1, 0
	}
	return timeBytes(ctx, t, sent, received, func(send, recv []byte) error {
		if sent > 0 {
			recv = send
		}
		if err := t.comm.Bcast(ctx, ft.Slice(recv), 0); err != nil || t.osu {
			return err
		}
		return t.comm.Barrier(ctx)
	})
}

func measureAllgather(ctx context.Context, t trial) ([]float64, error) {
	return timeBytes(ctx, t, 1, t.comm.Size(), func(send, recv []byte) error {
		return t.comm.Allgather(ctx, ft.Slice(send[:t.bytes]), ft.Slice(recv))
	})
}

func measureAlltoall(ctx context.Context, t trial) ([]float64, error) {
	return timeBytes(ctx, t, t.comm.Size(), t.comm.Size(), func(send, recv []byte) error {
		return t.comm.Alltoall(ctx, ft.Slice(send), ft.Slice(recv))
	})
}

func measureAgree(ctx context.Context, t trial) ([]float64, error) {
	return timeSteps(ctx, t, func(byte) error {
		_, err := t.comm.Agree(ctx, 1)
		return err
	})
}

// timeSteps gives the mean, over ranks, of the microseconds that a step takes in a loop of them.
func timeSteps(ctx context.Context, t trial, step func(stamp byte) error) ([]float64, error) {
	if t.osu {
		return timeCollective(ctx, t, func() error { return step(1) })
	}
	var start time.Time
	for left := t.warmup + t.timed; left > 0; left-- {
		if left == t.timed {
			if err := t.comm.Barrier(ctx); err != nil {
				return nil, err
			}
			start = time.Now()
		}
		if err := step(stamp(left)); err != nil {
			return nil, err
		}
	}
	return meanOverRanks(ctx, t, time.Since(start))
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
	return meanOverRanks(ctx, t, total)
}

func meanOverRanks(ctx context.Context, t trial, total time.Duration) ([]float64, error) {
	// Keeps a rank that has finished from competing for a core with one that is still being timed.
	if err := t.comm.Barrier(ctx); err != nil {
		return nil, err
	}
	mean, sum := microseconds(total)/float64(t.timed), 0.0
	err := t.comm.Allreduce(ctx, ft.Value(&mean), ft.Value(&sum), ft.Sum)
	return []float64{sum / float64(t.comm.Size())}, err
}
