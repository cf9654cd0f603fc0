// Package fakedevice is an accel.Driver that is as awkward as the contract allows. The host faults on its
// addresses, its copies run late, and it panics when its caller breaks a rule.
package fakedevice

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/host/sys"
)

// Driver is an accel.Driver, Reducer and Sharer.
type Driver struct {
	stopped chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	random  *rand.Rand
	closed  bool
	errors  map[Call]error
	handles uintptr // the last one given out; none is used twice
	blocks  map[uintptr]*block
	pinned  [][]byte
	events  map[accel.Event]func() (fired bool)
	kernels map[accel.Stream][]*kernel

	queue  fifo.Queue[task]
	ended  int // tasks that have left the queue
	paused bool
	broken error // once it is set, no task runs
}

var (
	_ accel.Driver  = (*Driver)(nil)
	_ accel.Reducer = (*Driver)(nil)
	_ accel.Sharer  = (*Driver)(nil)
)

// Open returns a device whose delays follow from a seed.
func Open(seed uint64) *Driver {
	d := &Driver{
		stopped: make(chan struct{}), random: rand.New(rand.NewPCG(seed, 0)), errors: map[Call]error{},
		blocks: map[uintptr]*block{}, events: map[accel.Event]func() bool{}, kernels: map[accel.Stream][]*kernel{},
	}
	d.changed.L = &d.mu
	go d.run()
	return d
}

// Name implements accel.Driver.
func (d *Driver) Name() string { return "fake:0" }

func require(holds bool, broken string) {
	if !holds {
		panic("fakedevice: " + broken)
	}
}

// enter takes the lock for a call, and returns what gives it up.
func (d *Driver) enter() (leave func()) {
	if d.mu.Lock(); d.closed {
		d.mu.Unlock()
		require(false, "a call after Close")
	}
	return d.mu.Unlock
}

// A Call is a method of the driver that can fail.
type Call int

// The calls. Copy stands for Reduce too.
const (
	Alloc Call = iota
	Pin
	Copy
	Record
	Mark
	Query
	Export
	Import
)

func (c Call) String() string {
	return [...]string{"Alloc", "Pin", "Copy", "Record", "Mark", "Query", "Export", "Import"}[c]
}

// Inject makes a call return err from now on, or work again if that is nil. Once Record or Query has failed, the
// copies that have not run never will. After any other failure they go on.
func (d *Driver) Inject(call Call, err error) {
	defer d.enter()()
	d.errors[call] = err
}

// Close implements accel.Driver. All memory and events must have been given back.
func (d *Driver) Close() error {
	d.shut()
	<-d.stopped
	for _, memory := range d.pinned {
		sys.Unmap(memory)
	}
	return nil
}

func (d *Driver) shut() {
	defer d.enter()()
	require(d.queue.Len() == 0, "Close with a copy pending")
	require(len(d.events) == 0, fmt.Sprint("Close with ", len(d.events), " events leaked"))
	require(len(d.blocks) == 0, fmt.Sprint("Close with ", len(d.blocks), " allocations leaked"))
	d.closed = true
	d.changed.Broadcast()
}
