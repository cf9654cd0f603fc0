package bench

import (
	"context"
	"errors"
	"time"

	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/host/sys"
)

// copyBenchmark is the baseline for a transfer of device memory. Unlike the others it goes beneath the public API.
var copyBenchmark = Benchmark{
	Name: "copy", Summary: "a bare copy between the device and pinned host memory, each way", Ranks: 1, solo: true,
	title: "Pinned Copy", columns: []string{"Size", "To host (MB/s)", "To device (MB/s)"},
	sizes: SizeRange{1, 4 << 20}, elementBytes: 1,
	small: repeats{100, 1000}, large: repeats{10, 100}, measure: measureCopy,
}

const copyTimeout = time.Minute

// measureCopy runs at rank 0. Any others sit idle in the closing barrier.
func measureCopy(ctx context.Context, t trial) (values []float64, err error) {
	values = []float64{0, 0}
	if t.comm.Rank() == 0 && t.bytes > 0 {
		if values, err = copyBothWays(ctx, t, (*accel.Device)(t.device).Driver()); err != nil {
			return nil, err
		}
	}
	return values, t.comm.Barrier(ctx)
}

func copyBothWays(ctx context.Context, t trial, driver accel.Driver) ([]float64, error) {
	pinned, err := driver.Pin(t.bytes)
	if err != nil {
		return nil, err
	}
	memory, err := driver.Alloc(t.bytes)
	if err != nil {
		return nil, err
	}
	defer driver.Free(memory)
	want := sentBy(0)
	for i := range pinned {
		pinned[i] = want(i)
	}
	host, device := accel.Place{Host: pinned, Pitch: t.bytes}, accel.Place{Allocation: memory, Pitch: t.bytes}
	toDevice, err := copyRate(ctx, t, driver, accel.Rect{To: device, From: host, Width: t.bytes, Rows: 1})
	if err != nil {
		return nil, err
	}
	clear(pinned)
	toHost, err := copyRate(ctx, t, driver, accel.Rect{To: host, From: device, Width: t.bytes, Rows: 1})
	if err != nil {
		return nil, err
	}
	return []float64{toHost, toDevice}, verifyEach(pinned, want)
}

// copyRate gives the megabytes a second of one copy after another.
func copyRate(ctx context.Context, t trial, driver accel.Driver, r accel.Rect) (float64, error) {
	var start time.Time
	for i := -t.warmup; i < t.timed; i++ {
		if i == 0 {
			start = time.Now()
		}
		if err := errors.Join(copyOnce(driver, r), ctx.Err()); err != nil {
			return 0, err
		}
	}
	return float64(t.timed) * float64(t.bytes) / microseconds(time.Since(start)), nil
}

func copyOnce(driver accel.Driver, r accel.Rect) error {
	if err := driver.Copy(r); err != nil {
		return err
	}
	event, err := driver.Record()
	if err != nil {
		return err
	}
	defer driver.Release(event)
	// A device that is the CPU needs the core.
	for start := time.Now(); time.Since(start) < copyTimeout; sys.Yield() {
		if fired, err := driver.Query(event); fired || err != nil {
			return err
		}
	}
	return errors.New("a copy has not ended after " + copyTimeout.String())
}
