package cl

import (
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/accel"
)

// Here are the calls that take pointers. Each is converted in the list of arguments, which puts its target on the
// heap and keeps it alive for the call.

// call is for a function that returns a status.
//
//go:uintptrescapes
func (f *function) call(args ...uintptr) error {
	s, _, _ := purego.SyscallN(f.address, args...)
	return f.failure(status(s))
}

// create is for a function that returns an object, and its status through a last argument.
//
//go:uintptrescapes
func (f *function) create(args ...uintptr) (uintptr, error) {
	s := new(status)
	object := f.invoke(args, uintptr(unsafe.Pointer(s)))
	return object, f.failure(*s)
}

//go:uintptrescapes
func (f *function) invoke(args []uintptr, last uintptr) uintptr {
	result, _, _ := purego.SyscallN(f.address, append(args, last)...)
	return result
}

// enqueue is for a function whose last arguments are the events to wait for and the command's own.
//
//go:uintptrescapes
func (f *function) enqueue(after []accel.Event, args ...uintptr) (accel.Event, error) {
	if len(after) == 0 {
		after = nil // OpenCL refuses an empty list that has an address
	}
	event := new(accel.Event)
	err := f.extend(args, uintptr(len(after)), uintptr(unsafe.Pointer(unsafe.SliceData(after))), uintptr(unsafe.Pointer(event)))
	return *event, err
}

//go:uintptrescapes
func (f *function) extend(args []uintptr, count, list, event uintptr) error {
	var all [14]uintptr
	return f.call(append(append(all[:0], args...), count, list, event)...)
}

// list is for a function that fills an array of objects.
func (f *function) list(args ...uintptr) ([]uintptr, error) {
	var n uint32
	if err := f.extend(args, 0, 0, uintptr(unsafe.Pointer(&n))); err != nil || n == 0 {
		return nil, err
	}
	objects := make([]uintptr, n)
	return objects, f.extend(args, uintptr(n), uintptr(unsafe.Pointer(&objects[0])), 0)
}

// info returns a property of an object.
func info[T int32 | uintptr | [1024]byte](f *function, object, property uintptr) (T, error) {
	value := new(T)
	err := f.call(object, property, unsafe.Sizeof(*value), uintptr(unsafe.Pointer(value)), 0)
	return *value, err
}

func createContext(platform, device uintptr) (uintptr, error) {
	properties := [...]uintptr{contextPlatform, platform, 0}
	return clCreateContext.create(uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&device)), 0, 0)
}

func await(event accel.Event) error {
	return clWaitForEvents.call(1, uintptr(unsafe.Pointer(&event)))
}

func fill(queue uintptr, a accel.Allocation, value byte, after ...accel.Event) (accel.Event, error) {
	return clEnqueueFillBuffer.enqueue(after, queue, a.Handle, uintptr(unsafe.Pointer(&value)), 1, 0, uintptr(a.Size))
}

// transfer starts a read or a write of one row.
func transfer(f *function, queue uintptr, device, host accel.Place, width int) (accel.Event, error) {
	return f.enqueue(nil, queue, device.Handle, 0, uintptr(device.Offset), uintptr(width),
		uintptr(unsafe.Pointer(&host.Host[host.Offset])))
}

// transferRect starts a read or a write of several rows.
func transferRect(f *function, queue uintptr, device, host accel.Place, width, rows int) (accel.Event, error) {
	v := &struct{ device, host, region [3]int }{device: origin(device), region: [3]int{width, rows, 1}}
	return f.enqueue(nil, queue, device.Handle, 0,
		uintptr(unsafe.Pointer(&v.device)), uintptr(unsafe.Pointer(&v.host)), uintptr(unsafe.Pointer(&v.region)),
		uintptr(device.Pitch), 0, uintptr(host.Pitch), 0, uintptr(unsafe.Pointer(&host.Host[host.Offset])))
}

func copyRect(queue uintptr, r accel.Rect) (accel.Event, error) {
	v := &struct{ from, to, region [3]int }{origin(r.From), origin(r.To), [3]int{r.Width, r.Rows, 1}}
	return clEnqueueCopyBufferRect.enqueue(nil, queue, r.From.Handle, r.To.Handle,
		uintptr(unsafe.Pointer(&v.from)), uintptr(unsafe.Pointer(&v.to)), uintptr(unsafe.Pointer(&v.region)),
		uintptr(r.From.Pitch), 0, uintptr(r.To.Pitch), 0)
}

func origin(p accel.Place) [3]int { return [3]int{p.Offset % p.Pitch, p.Offset / p.Pitch, 0} }

func addressOf(mapping []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(mapping))) }

func deviceNameOf(device uintptr) (string, error) {
	name, err := info[[1024]byte](clGetDeviceInfo, device, deviceName)
	return unix.ByteSliceToString(name[:]), err
}

// swapAction returns a signal's action, and replaces it unless next is nil.
func swapAction(sigaction *function, signal int, next *action) (old action) {
	// It fails only for a signal whose action nobody can change.
	_ = sigaction.call(uintptr(signal), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)))
	return old
}
