package bench

import (
	"context"
	"errors"

	"github.com/muster-ft/muster/ft"
)

// columnStride puts each float64 of a column in a cache line of its own.
const columnStride = 8

func neighbours(c *ft.Comm) (next, previous int) {
	return (c.Rank() + 1) % c.Size(), (c.Rank() + c.Size() - 1) % c.Size()
}

func measureRing(ctx context.Context, t trial) ([]float64, error) {
	next, previous := neighbours(t.comm)
	return timeBytes(ctx, t, 1, 1, func(send, recv []byte) error {
		return ft.WaitAll(ctx, t.comm.Irecv(ft.Slice(recv), previous, dataTag), t.comm.Isend(ft.Slice(send), next, dataTag))
	})
}

func measureColumn(ctx context.Context, t trial) (values []float64, err error) {
	count := t.bytes / 8
	memory, err := newBuffers[float64](t, count*columnStride)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	send, recv := ft.Strided(memory.send, count, 1, columnStride), ft.Strided(memory.recv, count, 1, columnStride)
	next, previous := neighbours(t.comm)
	lines := linesOf[float64](t)

	values, err = timeSteps(ctx, t, func(stamp byte) error {
		lines.write(memory.send, float64(stamp))
		if _, err := t.comm.Sendrecv(ctx, send, next, dataTag, recv, previous, dataTag); err != nil {
			return err
		}
		return lines.read(memory.recv, float64(stamp))
	})
	for i, got := range memory.recv {
		if err == nil && (got == 1) != (i%columnStride == 0) {
			return nil, errors.New("a column arrived out of place")
		}
	}
	return values, err
}
