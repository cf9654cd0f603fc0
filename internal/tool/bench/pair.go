package bench

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster-ft/muster/ft"
)

const windowMessages = 64

const (
	dataTag = iota
	replyTag
)

// A lane is what one goroutine of a pair uses. Its tags are its own.
type lane struct {
	comm              *ft.Comm
	send, recv        ft.Buffer
	dataTag, replyTag int
}

// A pairLoop is the part of rank 0 or 1 in n iterations.
type pairLoop func(ctx context.Context, l lane, n int) error

func measureLatency(ctx context.Context, t trial) ([]float64, error) {
	t.goroutines = 1
	elapsed, err := timePair(ctx, t, pingPong)
	return t.latency(elapsed), err
}

func measureBandwidth(ctx context.Context, t trial) ([]float64, error) {
	values, err := measureRate(ctx, t)
	return values[:1], err
}

func measureRate(ctx context.Context, t trial) ([]float64, error) {
	elapsed, err := timePair(ctx, t, stream)
	return t.rates(elapsed), err
}

func (t trial) latency(elapsed time.Duration) []float64 {
	return []float64{microseconds(elapsed) / float64(2*t.timed)}
}

// rates gives megabytes and messages a second.
func (t trial) rates(elapsed time.Duration) []float64 {
	perSecond := float64(t.goroutines*t.timed) * windowMessages / elapsed.Seconds()
	return []float64{perSecond * float64(t.bytes) / 1e6, perSecond}
}

// timePair runs loop on ranks 0 and 1. Any others sit idle in the closing barrier.
func timePair(ctx context.Context, t trial, loop pairLoop) (elapsed time.Duration, err error) {
	rank := t.comm.Rank()
	if rank > 1 {
		t.bytes, t.goroutines = 0, 0
	}
	lanes := make([]lane, t.goroutines)
	for i := range lanes {
		memory, failure := newBuffers[byte](t, t.bytes)
		if failure != nil {
			return 0, failure
		}
		defer func() {
			if err == nil && rank == 1 {
				err = memory.verify(1)
			}
			err = errors.Join(err, memory.free())
		}()
		lanes[i] = lane{t.comm, ft.Slice(memory.send), ft.Slice(memory.recv), dataTag + 2*i, replyTag + 2*i}
	}

	if err := t.comm.Barrier(ctx); err != nil {
		return 0, err
	}
	if err := loop.runOn(ctx, lanes, t.warmup); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := loop.runOn(ctx, lanes, t.timed); err != nil {
		return 0, err
	}
	elapsed = time.Since(start)
	return elapsed, t.comm.Barrier(ctx)
}

// runOn runs n iterations on every lane at once.
func (loop pairLoop) runOn(ctx context.Context, lanes []lane, n int) error {
	if len(lanes) == 1 {
		return loop(ctx, lanes[0], n)
	}
	failures := make([]error, len(lanes))
	var running sync.WaitGroup
	for i, l := range lanes {
		running.Go(func() { failures[i] = loop(ctx, l, n) })
	}
	running.Wait()
	return errors.Join(failures...)
}

func pingPong(ctx context.Context, l lane, n int) error {
	c := l.comm
	if c.Rank() == 0 {
		for range n {
			if err := c.Send(ctx, l.send, 1, l.dataTag); err != nil {
				return err
			}
			if _, err := c.Recv(ctx, l.recv, 1, l.dataTag); err != nil {
				return err
			}
		}
		return nil
	}
	for range n {
		if _, err := c.Recv(ctx, l.recv, 0, l.dataTag); err != nil {
			return err
		}
		if err := c.Send(ctx, l.send, 0, l.dataTag); err != nil {
			return err
		}
	}
	return nil
}

// stream sends windows of messages and waits for an empty reply to each. As in the OSU suite, the
// messages of a window share one buffer at each end.
func stream(ctx context.Context, l lane, n int) error {
	c := l.comm
	window := make([]ft.Request, windowMessages)
	if c.Rank() == 0 {
		for range n {
			for i := range window {
				window[i] = c.Isend(l.send, 1, l.dataTag)
			}
			if err := ft.WaitAll(ctx, window...); err != nil {
				return err
			}
			if _, err := c.Recv(ctx, ft.Buffer{}, 1, l.replyTag); err != nil {
				return err
			}
		}
		return nil
	}
	for range n {
		for i := range window {
			window[i] = c.Irecv(l.recv, 0, l.dataTag)
		}
		if err := ft.WaitAll(ctx, window...); err != nil {
			return err
		}
		if err := c.Send(ctx, ft.Buffer{}, 0, l.replyTag); err != nil {
			return err
		}
	}
	return nil
}
