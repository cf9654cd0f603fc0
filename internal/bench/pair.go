package bench

import (
	"context"
	"errors"
	"time"

	"github.com/muster-ft/muster/ft"
)

const windowMessages = 64

const (
	dataTag = iota
	replyTag
)

// A pairLoop is the part of rank 0 or 1 in n iterations.
type pairLoop func(ctx context.Context, c *ft.Comm, send, recv ft.Buffer, n int) error

func measureLatency(ctx context.Context, t trial) ([]float64, error) {
	elapsed, err := timePair(ctx, t, pingPong)
	return []float64{microseconds(elapsed) / float64(2*t.timed)}, err
}

func measureBandwidth(ctx context.Context, t trial) ([]float64, error) {
	values, err := measureRate(ctx, t)
	return values[:1], err
}

func measureRate(ctx context.Context, t trial) ([]float64, error) {
	elapsed, err := timePair(ctx, t, stream)
	perSecond := float64(t.timed) * windowMessages / elapsed.Seconds()
	return []float64{perSecond * float64(t.bytes) / 1e6, perSecond}, err
}

// timePair runs loop on ranks 0 and 1. Any others sit idle in the closing barrier.
func timePair(ctx context.Context, t trial, loop pairLoop) (elapsed time.Duration, err error) {
	rank := t.comm.Rank()
	if rank > 1 {
		t.bytes = 0
	}
	memory, err := newBuffers[byte](t, t.bytes)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	send, recv := ft.Slice(memory.send), ft.Slice(memory.recv)

	if err := t.comm.Barrier(ctx); err != nil {
		return 0, err
	}
	if rank <= 1 {
		if err := loop(ctx, t.comm, send, recv, t.warmup); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := loop(ctx, t.comm, send, recv, t.timed); err != nil {
			return 0, err
		}
		elapsed = time.Since(start)
	}
	if err := t.comm.Barrier(ctx); err != nil {
		return 0, err
	}
	if rank == 1 {
		return elapsed, memory.verify(1)
	}
	return elapsed, nil
}

func pingPong(ctx context.Context, c *ft.Comm, send, recv ft.Buffer, n int) error {
	if c.Rank() == 0 {
		for range n {
			if err := c.Send(ctx, send, 1, dataTag); err != nil {
				return err
			}
			if _, err := c.Recv(ctx, recv, 1, dataTag); err != nil {
				return err
			}
		}
		return nil
	}
	for range n {
		if _, err := c.Recv(ctx, recv, 0, dataTag); err != nil {
			return err
		}
		if err := c.Send(ctx, send, 0, dataTag); err != nil {
			return err
		}
	}
	return nil
}

// stream sends windows of messages and waits for an empty reply to each. As in the OSU suite, the
// messages of a window share one buffer at each end.
func stream(ctx context.Context, c *ft.Comm, send, recv ft.Buffer, n int) error {
	window := make([]ft.Request, windowMessages)
	if c.Rank() == 0 {
		for range n {
			for i := range window {
				window[i] = c.Isend(send, 1, dataTag)
			}
			if err := ft.WaitAll(ctx, window...); err != nil {
				return err
			}
			if _, err := c.Recv(ctx, ft.Buffer{}, 1, replyTag); err != nil {
				return err
			}
		}
		return nil
	}
	for range n {
		for i := range window {
			window[i] = c.Irecv(recv, 0, dataTag)
		}
		if err := ft.WaitAll(ctx, window...); err != nil {
			return err
		}
		if err := c.Send(ctx, ft.Buffer{}, 0, replyTag); err != nil {
			return err
		}
	}
	return nil
}
