package bench

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster-ft/muster/ft"
)

// window returns how many messages a stream has in flight, and how many buffers they take turns in. Fresh data
// needs one for each, so long messages are fewer.
func (t trial) window() (messages, buffers int) {
	const mostMessages, mostBytes = 64, 16 << 20
	if t.osu {
		return mostMessages, 1
	}
	messages = min(mostMessages, max(1, mostBytes/max(1, t.bytes)))
	return messages, messages
}

const (
	dataTag = iota
	replyTag
)

// A lane is what one goroutine of a pair uses. Its tags are its own.
type lane struct {
	trial
	lines[byte]
	send, recv        []byte
	dataTag, replyTag int
}

// A pairLoop is the part of rank 0 or 1 in n iterations.
type pairLoop func(ctx context.Context, l lane, n int) error

func measureLatency(ctx context.Context, t trial) ([]float64, error) {
	t.goroutines = 1
	elapsed, err := timePair(ctx, t, 1, pingPong)
	return t.latency(elapsed), err
}

func measureBandwidth(ctx context.Context, t trial) ([]float64, error) {
	values, err := measureRate(ctx, t)
	return values[:1], err
}

func measureRate(ctx context.Context, t trial) ([]float64, error) {
	_, buffers := t.window()
	elapsed, err := timePair(ctx, t, buffers, stream)
	return t.rates(elapsed), err
}

func (t trial) latency(elapsed time.Duration) []float64 {
	return []float64{microseconds(elapsed) / float64(2*t.timed)}
}

// rates gives megabytes and messages a second.
func (t trial) rates(elapsed time.Duration) []float64 {
	messages, _ := t.window()
	perSecond := float64(t.goroutines*t.timed*messages) / elapsed.Seconds()
	return []float64{perSecond * float64(t.bytes) / 1e6, perSecond}
}

// timePair runs loop on ranks 0 and 1. Any others sit idle in the closing barrier.
func timePair(ctx context.Context, t trial, buffers int, loop pairLoop) (elapsed time.Duration, err error) {
	rank := t.comm.Rank()
	if rank > 1 {
		t.bytes, t.goroutines = 0, 0
	}
	lanes := make([]lane, t.goroutines)
	for i := range lanes {
		memory, failure := newBuffers[byte](t, buffers*t.bytes)
		if failure != nil {
			return 0, failure
		}
		defer func() {
			if err == nil && rank == 1 {
				err = memory.verify(1)
			}
			err = errors.Join(err, memory.free())
		}()
		lanes[i] = lane{t, linesOf[byte](t), memory.send, memory.recv, dataTag + 2*i, replyTag + 2*i}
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
	c, send, recv := l.comm, ft.Slice(l.send), ft.Slice(l.recv)
	peer := 1 - c.Rank()
	for left := n; left > 0; left-- {
		for sender := range 2 {
			var err error
			if sender != peer {
				l.write(l.send, stamp(left))
				err = c.Send(ctx, send, peer, l.dataTag)
			} else if _, err = c.Recv(ctx, recv, peer, l.dataTag); err == nil {
				err = l.read(l.recv, stamp(left))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// stream sends windows of messages and waits for an empty reply to each.
func stream(ctx context.Context, l lane, n int) error {
	messages, buffers := l.window()
	window, step := make([]ft.Request, messages), l.bytes*min(1, buffers-1)
	half := l.receiveWindow
	if l.comm.Rank() == 0 {
		half = l.sendWindow
	}
	for left := n; left > 0; left-- {
		if err := half(ctx, window, step, stamp(left)); err != nil {
			return err
		}
	}
	return nil
}

// sendWindow sends messages that begin step bytes apart.
func (l *lane) sendWindow(ctx context.Context, window []ft.Request, step int, stamp byte) error {
	for i := range window {
		message := l.send[i*step:][:l.bytes]
		l.write(message, stamp)
		window[i] = l.comm.Isend(ft.Slice(message), 1, l.dataTag)
	}
	if err := ft.WaitAll(ctx, window...); err != nil {
		return err
	}
	_, err := l.comm.Recv(ctx, ft.Buffer{}, 1, l.replyTag)
	return err
}

func (l *lane) receiveWindow(ctx context.Context, window []ft.Request, step int, stamp byte) error {
	for i := range window {
		window[i] = l.comm.Irecv(ft.Slice(l.recv[i*step:][:l.bytes]), 0, l.dataTag)
	}
	if err := ft.WaitAll(ctx, window...); err != nil {
		return err
	}
	for i := range window {
		if err := l.read(l.recv[i*step:][:l.bytes], stamp); err != nil {
			return err
		}
	}
	return l.comm.Send(ctx, ft.Buffer{}, 0, l.replyTag)
}
