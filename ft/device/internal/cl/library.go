package cl

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
)

// function is an entry point of the library.
type function struct {
	name    string
	address uintptr
}

var functions []*function

func declare(name string) *function {
	f := &function{name: name}
	functions = append(functions, f)
	return f
}

// All of these are in OpenCL 1.2.
var (
	clGetPlatformIDs                 = declare("clGetPlatformIDs")
	clGetDeviceIDs                   = declare("clGetDeviceIDs")
	clGetDeviceInfo                  = declare("clGetDeviceInfo")
	clCreateContext                  = declare("clCreateContext")
	clRetainContext                  = declare("clRetainContext")
	clReleaseContext                 = declare("clReleaseContext")
	clCreateCommandQueue             = declare("clCreateCommandQueue")
	clRetainCommandQueue             = declare("clRetainCommandQueue")
	clReleaseCommandQueue            = declare("clReleaseCommandQueue")
	clGetCommandQueueInfo            = declare("clGetCommandQueueInfo")
	clFlush                          = declare("clFlush")
	clCreateBuffer                   = declare("clCreateBuffer")
	clReleaseMemObject               = declare("clReleaseMemObject")
	clGetMemObjectInfo               = declare("clGetMemObjectInfo")
	clSetMemObjectDestructorCallback = declare("clSetMemObjectDestructorCallback")
	clEnqueueFillBuffer              = declare("clEnqueueFillBuffer")
	clEnqueueMapBuffer               = declare("clEnqueueMapBuffer")
	clEnqueueUnmapMemObject          = declare("clEnqueueUnmapMemObject")
	clEnqueueReadBuffer              = declare("clEnqueueReadBuffer")
	clEnqueueWriteBuffer             = declare("clEnqueueWriteBuffer")
	clEnqueueCopyBuffer              = declare("clEnqueueCopyBuffer")
	clEnqueueReadBufferRect          = declare("clEnqueueReadBufferRect")
	clEnqueueWriteBufferRect         = declare("clEnqueueWriteBufferRect")
	clEnqueueCopyBufferRect          = declare("clEnqueueCopyBufferRect")
	clEnqueueMarkerWithWaitList      = declare("clEnqueueMarkerWithWaitList")
	clCreateUserEvent                = declare("clCreateUserEvent")
	clSetUserEventStatus             = declare("clSetUserEventStatus")
	clGetEventInfo                   = declare("clGetEventInfo")
	clWaitForEvents                  = declare("clWaitForEvents")
	clReleaseEvent                   = declare("clReleaseEvent")
)

// The constants of cl.h.
const (
	deviceTypeGPU = 1 << 2
	deviceTypeAll = 0xFFFFFFFF

	deviceType     = 0x1000
	deviceName     = 0x102B
	devicePlatform = 0x1031

	contextPlatform = 0x1084

	queueContext = 0x1090
	queueDevice  = 0x1091

	memReadWrite    = 1 << 0
	memAllocHostPtr = 1 << 4
	memHostLimits   = 1<<7 | 1<<8 | 1<<9 // CL_MEM_HOST_WRITE_ONLY, _READ_ONLY and _NO_ACCESS
	mapReadWrite    = 1<<0 | 1<<1

	memObjectBuffer = 0x10F0
	memType         = 0x1100
	memFlags        = 0x1101
	memSize         = 0x1102
	memContext      = 0x1106
	memParent       = 0x1107
	memOffset       = 0x1108

	eventStatus = 0x11D3
	complete    = 0
)

// load opens the library for good, since its threads cannot be stopped.
var load = sync.OnceValue(func() error {
	if runtime.GOOS == "darwin" {
		return bind("/System/Library/Frameworks/OpenCL.framework/OpenCL")
	}
	return bind("libOpenCL.so.1")
})

func bind(path string) error {
	// The loader leaves its error with the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("OpenCL is not installed: %w", err)
	}
	for _, f := range functions {
		address, err := purego.Dlsym(library, f.name)
		if err != nil {
			return fmt.Errorf("%s is not a library of OpenCL 1.2 or later: %w", path, err)
		}
		f.address = address
	}
	return nil
}
