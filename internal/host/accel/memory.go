package accel

import (
	"crypto/rand"
	"errors"
	"net"
	"sync"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Memory is one allocation on a device. The device's lock guards it.
type Memory struct {
	Allocation
	device *Device
	lent   bool // by the program, which frees it
	// imported memory is a peer's. A use of it is part of another, and does not keep the device from closing.
	imported bool
	uses     int
	// abandoned memory is released after its last use.
	abandoned bool

	token     string            // by which a peer asks for it, if it is shared
	readers   map[net.Conn]bool // the peers that have
	exporting sync.WaitGroup    // calls of the driver's Export, for which release waits
}

func (m *Memory) whole() Extent { return Extent{memory: m, geometry: geometry{size: m.Size}} }

var errFreed = fault.Invalid("the device memory has been freed")

// Alloc returns zeroed memory. It calls the driver.
func (d *Device) Alloc(size int) (Extent, error) {
	return d.add(false, func() (Allocation, error) {
		a, err := d.driver.Alloc(size)
		if errors.Is(err, ErrNoMemory) && d.freeSpare() {
			return d.driver.Alloc(size)
		}
		return a, err
	})
}

// freeSpare reports whether there was idle scratch to free.
func (d *Device) freeSpare() bool {
	d.mu.Lock()
	m := d.spare
	d.spare = nil
	if m == nil {
		d.mu.Unlock()
		return false
	}
	m.remove()
	d.mu.Unlock()
	m.release()
	return true
}

// Wrap describes memory that the program has allocated by itself. inspect may call the driver.
func (d *Device) Wrap(inspect func() (Allocation, error)) (Extent, error) {
	return d.add(true, inspect)
}

func (d *Device) add(lent bool, allocate func() (Allocation, error)) (Extent, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return Extent{}, errClosed
	} else if d.err != nil {
		return Extent{}, d.err
	}
	d.busy++
	d.mu.Unlock()
	a, err := allocate()
	if err != nil && !errors.Is(err, ErrNoMemory) && !errors.Is(err, fault.ErrInvalid) {
		err = d.fail(err)
	}
	d.mu.Lock()
	d.busy--
	if err != nil {
		return Extent{}, err
	}
	m := &Memory{Allocation: a, device: d, lent: lent}
	d.memories[m] = true
	if a.Shareable && d.listener != nil {
		m.token, m.readers = rand.Text(), map[net.Conn]bool{}
		d.exports[m.token] = m
	}
	return m.whole(), nil
}

// Free releases the memory of which x is all, unless an operation uses it. It calls the driver.
func (x Extent) Free() error {
	m, d := x.memory, x.memory.device
	d.mu.Lock()
	err := m.check()
	switch {
	case err != nil:
	case x.size != m.Size:
		err = fault.Invalid("the array is only a part of its allocation")
	case m.uses > 0:
		err = fault.Invalid("an unfinished operation uses the memory")
	default:
		m.remove()
		d.chores.Add(1)
		defer d.chores.Done()
		defer m.release()
	}
	d.mu.Unlock()
	return err
}

// Check says why an extent on a device cannot be used, apart from a failure of that.
func (x Extent) Check() error {
	d := x.memory.device
	d.mu.Lock()
	defer d.mu.Unlock()
	return x.memory.check()
}

func (m *Memory) check() error {
	switch d := m.device; {
	case d.closed:
		return errClosed
	case !d.memories[m]:
		return errFreed
	}
	return nil
}

func (m *Memory) remove() {
	delete(m.device.memories, m)
	m.dismiss()
}

// dismiss has the peers that read the memory unmap it.
func (m *Memory) dismiss() {
	delete(m.device.exports, m.token)
	for reader := range m.readers {
		_ = reader.Close() // that it is closed is all that the reader is told
	}
}

func (m *Memory) release() {
	m.exporting.Wait()
	if !m.lent {
		m.device.driver.Free(m.Allocation)
	}
}

func (m *Memory) releaseIfAbandoned() {
	if m.abandoned && m.uses == 0 {
		m.device.chores.Go(m.release)
	}
}

// maxSpare is the most scratch memory that is kept for the next collective.
const maxSpare = 256 << 20

// Scratch returns memory for one operation, with any contents. It may call the driver.
func (d *Device) Scratch(size int) (Extent, error) {
	d.mu.Lock()
	m := d.spare
	if m != nil && m.Size >= size {
		d.spare = nil
		d.mu.Unlock()
	} else {
		d.mu.Unlock()
		x, err := d.Alloc(size)
		if err != nil {
			return x, err
		}
		m = x.memory
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return m.whole().hold(), nil
}

// Recycle ends the use of what Scratch returned.
func (x Extent) Recycle() {
	m, d := x.memory, x.memory.device
	d.mu.Lock()
	defer d.mu.Unlock()
	x.drop()
	if m.Size <= maxSpare && (d.spare == nil || d.spare.Size < m.Size) {
		m, d.spare = d.spare, m
	}
	if m != nil {
		m.remove()
		m.abandoned = true
		m.releaseIfAbandoned()
	}
}
