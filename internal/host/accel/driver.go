// Package accel moves data to, from and within the memory of an accelerator. A Driver makes the calls of one
// vendor's library. A Device drives it from a goroutine of its own, so that the engine's lock is never held across
// such a call, and owns the pinned pieces through which messages are staged.
package accel

import (
	"errors"
	"reflect"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// ErrNoMemory is the error of an allocation for which the device has no room. The device stays usable.
var ErrNoMemory = errors.New("out of device memory")

// Driver is one device. Its methods may be called from any goroutines at once, and may block.
//
// Copies run in order, on a stream of the driver's own that waits for no other. An error of Copy, Record or Query
// means that the device has failed for good. So does one of Mark or Alloc, unless it is a fault.ErrInvalid or
// ErrNoMemory.
type Driver interface {
	// Name is that of the driver, a colon, and that of the device.
	Name() string
	// Alloc returns zeroed memory.
	Alloc(size int) (Allocation, error)
	// Free releases what Alloc or Import returned.
	Free(Allocation)
	// Pin returns host memory that the device copies to and from by itself. It lasts until Close.
	Pin(size int) ([]byte, error)
	// Copy starts a copy. The caller keeps the host memory alive until a later event has fired.
	Copy(Rect) error
	// Record returns an event that fires when the copies started so far have ended.
	Record() (Event, error)
	// Mark returns an event that fires when the work now on a caller's stream has ended, or zero if there is none.
	Mark(Stream) (Event, error)
	// Query reports whether an event has fired. It does not wait.
	Query(Event) (bool, error)
	// Release frees an event, fired or not.
	Release(Event)
	Close() error
}

// Reducer is a Driver that applies built-in operators. Its results have the host's bits.
type Reducer interface {
	Reduces(op datatype.Op, scalar reflect.Kind) bool
	// Reduce starts out = low op high on size bytes, in order with the copies. out may be either operand.
	Reduce(op datatype.Op, scalar reflect.Kind, out, low, high Place, size int) error
}

// Sharer is a Driver whose memory another process on the host can read, even after its owner has died.
type Sharer interface {
	// Export returns a new descriptor for an allocation that is Shareable.
	Export(Allocation) (fd int, err error)
	// Import maps such an allocation for reading. The caller closes the descriptor.
	Import(fd, size int) (Allocation, error)
}

type (
	// Event is a driver's handle on a point in a stream. It is never zero.
	Event uintptr
	// Stream is a driver's handle on a queue of a caller's work. Zero is the default one.
	Stream uintptr
)

// Allocation is a range of device memory.
type Allocation struct {
	// Address begins Size addresses of this process that stand for this memory and no other. The host need not
	// be able to touch them.
	Address uintptr
	// Handle is the driver's own.
	Handle    uintptr
	Size      int
	Shareable bool
}

// Place is where a copy or a reduction begins: in Host unless that is nil, and else in the Allocation.
type Place struct {
	Allocation
	Host   []byte
	Offset int
	// Pitch is the distance between the starts of two rows.
	Pitch int
}

// Rect is a copy of Rows rows of Width bytes. Both are positive, and at least one end is on the device. The ends
// share no memory.
type Rect struct {
	To, From    Place
	Width, Rows int
}
