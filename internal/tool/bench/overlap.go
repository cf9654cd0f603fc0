package bench

import (
	"context"
	"errors"
	"time"

	"github.com/muster-ft/muster/ft"
)

var sink float64

// compute is a fixed amount of work, so it takes longer when the library borrows the core.
func compute(steps int) {
	x := sink
	for range steps {
		x = x*0.999 + 1
	}
	sink = x
}

// measureOverlap times an Iallreduce that is waited for at once; then after computing for twice that
// long; and then after sleeping as long, which stands for a host with a core to spare. Overlap is the
// share of the first time that the others do not add to the caller's own.
func measureOverlap(ctx context.Context, t trial) (values []float64, err error) {
	memory, err := newBuffers[float64](t, t.bytes/8)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	mean := func(call func() error) float64 {
		var result []float64
		if err == nil {
			result, err = timeCollective(ctx, t, call)
		}
		if err != nil {
			return 0
		}
		return result[0]
	}
	around := func(meanwhile func()) func() error {
		return func() error {
			request := t.comm.Iallreduce(ft.Slice(memory.send), ft.Slice(memory.recv), ft.Sum)
			meanwhile()
			return ft.WaitAll(ctx, request)
		}
	}
	// added is how much longer a pastime takes with the collective round it.
	added := func(pastime func()) float64 {
		return mean(around(pastime)) - mean(func() error { pastime(); return nil })
	}

	const sample, least = 100000, 0.01
	alone := mean(around(func() {}))
	steps := 2 * alone * sample / max(least, mean(func() error { compute(sample); return nil }))
	busy := added(func() { compute(int(steps)) })
	idle := added(func() { time.Sleep(time.Duration(2 * alone * float64(time.Microsecond))) })
	if err != nil {
		return nil, err
	}
	percent := func(added float64) float64 { return 100 * min(1, max(0, 1-added/alone)) }
	return []float64{percent(busy), percent(idle), alone}, memory.verify(float64(t.comm.Size()))
}
