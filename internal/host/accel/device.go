package accel

import (
	"cmp"
	"container/list"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Device is an open accelerator. Only the methods that say so call its driver. The others do not block, and may be
// called under the engine's lock.
type Device struct {
	driver   Driver
	patience time.Duration
	wake     chan struct{}
	stopped  chan struct{}  // closed when its goroutine has ended
	chores   sync.WaitGroup // other goroutines that call the driver

	mu       sync.Mutex
	err      error // why it has failed
	closed   bool
	busy     int // uses, and allocations under way
	memories map[*Memory]bool
	queued   []job
	marks    marks
	pinned   [][]byte // the idle pieces
	spare    *Memory  // the idle scratch
	sharing
}

// Config configures a Device. Its zero value has the defaults.
type Config struct {
	// Patience is how long a copy may take before the device counts as failed.
	Patience time.Duration
	// Private keeps a Sharer from sharing.
	Private bool
}

var errClosed = fault.Invalid("the device has been closed")

// Open takes over a driver.
func Open(driver Driver, cfg Config) *Device {
	d := &Device{
		driver: driver, patience: cmp.Or(cfg.Patience, time.Minute), memories: map[*Memory]bool{},
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), marks: marks{waiting: map[Stream]*list.List{}},
	}
	d.pin()
	if sharer, ok := driver.(Sharer); ok && !cfg.Private {
		d.beginSharing(sharer)
	}
	go d.run()
	return d
}

// Driver returns what Open was given.
func (d *Device) Driver() Driver { return d.driver }

// fail records the first failure, and returns that.
func (d *Device) fail(cause error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil {
		d.err = fmt.Errorf("%w (%s): %w", fault.ErrDevice, d.driver.Name(), cause)
	}
	return d.err
}

// Close frees all of the device's memory and closes its driver, unless an operation uses it.
func (d *Device) Close() error {
	d.mu.Lock()
	closed, busy := d.closed, d.busy > 0
	d.closed = closed || !busy
	d.mu.Unlock()
	switch {
	case closed:
		return nil
	case busy:
		return fault.Invalid("an unfinished operation uses the device")
	}
	d.poke()
	<-d.stopped
	err := d.endSharing()
	d.chores.Wait()
	for m := range d.memories {
		m.release()
	}
	return errors.Join(err, d.driver.Close())
}
