package cu

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

// result is a CUresult.
type result int32

const (
	outOfMemory   result = 2
	invalidHandle result = 400
	notReady      result = 600
)

// The structs of the driver API that we use, and their constants.
type (
	location struct{ kind, ordinal int32 }

	allocationProperties struct {
		kind, handleTypes int32
		location          location
		_                 [2]uintptr
	}

	accessDescriptor struct {
		location location
		flags    int32
	}

	copyEnd struct {
		_, _         uintptr // a place within the memory, which we add to the address
		memoryType   uint32
		host, device uintptr
		_            uintptr // an array
		pitch        int
	}

	copy2D struct {
		from, to    copyEnd
		width, rows int
	}
)

const (
	hostMemory, deviceMemory = 1, 2
	readOnly, readWrite      = 1, 3

	pinnedAllocation  = 1
	onDevice          = 1
	byDescriptor      = 1
	nonBlockingStream = 1
	untimedEvent      = 2

	attributeVirtualMemory = 102
	attributeDescriptors   = 103

	pointerMemoryType = 2
	pointerOrdinal    = 9
	pointerRangeStart = 11
	pointerRangeSize  = 12
)

// api has the calls, under their names in libcuda less the prefix and the version.
var api struct {
	Init               func(flags uint32) result
	GetErrorString     func(r result, text **byte) result
	DeviceGetCount     func(count *int32) result
	DeviceGet          func(device *int32, ordinal int32) result
	DeviceGetName      func(name *byte, size, device int32) result
	DeviceGetAttribute func(value *int32, attribute, device int32) result

	DevicePrimaryCtxRetain  func(context *uintptr, device int32) result
	DevicePrimaryCtxRelease func(device int32) result
	CtxPushCurrent          func(context uintptr) result
	CtxPopCurrent           func(context *uintptr) result
	CtxSynchronize          func() result

	MemAlloc             func(address *uintptr, size int) result
	MemFree              func(address uintptr) result
	MemHostAlloc         func(address *uintptr, size int, flags uint32) result
	MemFreeHost          func(address uintptr) result
	MemsetD8Async        func(address uintptr, value byte, size int, s accel.Stream) result
	PointerGetAttributes func(count uint32, attributes *int32, values **uintptr, address uintptr) result

	MemGetAllocationGranularity  func(size *int, p *allocationProperties, option int32) result
	MemCreate                    func(handle *uintptr, size int, p *allocationProperties, flags uint64) result
	MemRelease                   func(handle uintptr) result
	MemAddressReserve            func(address *uintptr, size, alignment int, at uintptr, flags uint64) result
	MemAddressFree               func(address uintptr, size int) result
	MemMap                       func(address uintptr, size, offset int, handle uintptr, flags uint64) result
	MemUnmap                     func(address uintptr, size int) result
	MemSetAccess                 func(address uintptr, size int, access *accessDescriptor, count int) result
	MemExportToShareableHandle   func(fd *int32, handle uintptr, kind int32, flags uint64) result
	MemImportFromShareableHandle func(handle *uintptr, fd int, kind int32) result

	MemcpyAsync   func(to, from uintptr, size int, s accel.Stream) result
	Memcpy2DAsync func(c *copy2D, s accel.Stream) result

	StreamCreate      func(s *accel.Stream, flags uint32) result
	StreamDestroy     func(s accel.Stream) result
	StreamQuery       func(s accel.Stream) result
	StreamSynchronize func(s accel.Stream) result
	StreamWaitValue32 func(s accel.Stream, address uintptr, value, flags uint32) result
	EventCreate       func(e *accel.Event, flags uint32) result
	EventRecord       func(e accel.Event, s accel.Stream) result
	EventQuery        func(e accel.Event) result
	EventDestroy      func(e accel.Event) result

	ModuleLoadData    func(module *uintptr, ptx string) result
	ModuleUnload      func(module uintptr) result
	ModuleGetFunction func(function *uintptr, module uintptr, name string) result
	LaunchKernel      func(function uintptr, blocksX, blocksY, blocksZ, threadsX, threadsY, threadsZ, shared uint32,
		s accel.Stream, arguments **uintptr, extra uintptr) result
}

// secondVersions are the calls whose symbols end in _v2. They are looked up by exact names, since cuGetProcAddress
// gives other signatures from one release to the next.
var secondVersions = strings.Fields(`DevicePrimaryCtxRelease CtxPushCurrent CtxPopCurrent MemAlloc MemFree Memcpy2DAsync
	StreamDestroy StreamWaitValue32 EventDestroy`)

var load = sync.OnceValue(func() error {
	// The loader leaves its error with the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return fmt.Errorf("NVIDIA's driver is not installed: %w", err)
	}
	for field, call := range reflect.ValueOf(&api).Elem().Fields() {
		name := "cu" + field.Name
		if slices.Contains(secondVersions, field.Name) {
			name += "_v2"
		}
		symbol, err := purego.Dlsym(library, name)
		if err != nil {
			return fmt.Errorf("NVIDIA's driver is older than CUDA 12: %w", err)
		}
		purego.RegisterFunc(call.Addr().Interface(), symbol)
	}
	return api.Init(0).of("cuInit")
})

// of returns the error of a call, or nil.
func (r result) of(call string) error {
	var name *byte
	switch r {
	case 0:
		return nil
	case outOfMemory:
		return fmt.Errorf("%s: %w", call, accel.ErrNoMemory)
	case invalidHandle:
		return fault.Invalid("%s: the stream or handle is not of this device's primary context", call)
	}
	api.GetErrorString(r, &name)
	return fmt.Errorf("%s: error %d: %s", call, r, unix.BytePtrToString(name))
}
