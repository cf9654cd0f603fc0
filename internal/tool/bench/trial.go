package bench

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
)

// A trial is the measurement of one row, as one rank sees it.
type trial struct {
	job    *ft.Job
	comm   *ft.Comm
	device *device.Device
	bytes  int
	repeats
	alloc, osu bool
	goroutines int
}

// block returns the i-th message of a buffer.
func (t *trial) block(buffer []byte, i int) []byte { return buffer[i*t.bytes:][:t.bytes] }

type element interface{ byte | int64 | float64 }

// buffers are a trial's memory. Every element of send is 1 and every element of recv starts as 0.
type buffers[T element] struct {
	send, recv []T
	owner      *ft.Job // nil for heap memory
}

func newBuffers[T element](t trial, n int) (*buffers[T], error) {
	b := &buffers[T]{}
	if t.alloc && n > 0 {
		var err error
		if b.send, err = ft.Alloc[T](t.job, n); err != nil {
			return nil, err
		}
		if b.recv, err = ft.Alloc[T](t.job, n); err != nil {
			return nil, errors.Join(err, ft.Free(t.job, b.send))
		}
		b.owner = t.job
	} else {
		// Tiny buffers of different goroutines would share a cache line.
		const fewest = 128
		b.send, b.recv = make([]T, n, max(n, fewest)), make([]T, n, max(n, fewest))
	}
	// Writing to both also keeps page faults out of the timed part.
	for i := range n {
		b.send[i], b.recv[i] = 1, 0
	}
	// Otherwise the collection that large buffers set off would run while the clock does.
	runtime.GC()
	return b, nil
}

// verify keeps a transfer that loses data from passing for a fast one.
func (b *buffers[T]) verify(want T) error {
	for i, got := range b.recv {
		if got != want {
			return fmt.Errorf("element %d of %d arrived as %v, not %v", i, len(b.recv), got, want)
		}
	}
	return nil
}

func (b *buffers[T]) free() error {
	if b.owner == nil {
		return nil
	}
	return errors.Join(ft.Free(b.owner, b.send), ft.Free(b.owner, b.recv))
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
