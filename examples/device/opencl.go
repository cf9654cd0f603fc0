package main

import (
	"runtime"
	"unsafe"

	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/device/opencl"
)

const openCLSource = `
kernel void stir(global uint *next, global const uint *cells, uint first, uint width) {
	uint i = first + get_global_id(0);
	uint v = 3*cells[i] + 5*cells[i-1] + 7*cells[i+1] + 11*cells[i-width] + 13*cells[i+width];
	next[i] = v ^ v>>15;
}`

func openOpenCL(index int) (*device.Device, kernel, error) {
	d, err := opencl.Open(index)
	if err != nil {
		return nil, nil, err
	}
	path := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		path = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	cl, source := load(path), text(openCLSource)
	var code int32
	program := cl.call("clCreateProgramWithSource", opencl.Context(d), 1, uintptr(unsafe.Pointer(&source)), 0, uintptr(unsafe.Pointer(&code)))
	cl.check("clCreateProgramWithSource", code)
	cl.do("clBuildProgram", program, 0, 0, 0, 0, 0)
	stir := cl.call("clCreateKernel", program, uintptr(unsafe.Pointer(text("stir"))), uintptr(unsafe.Pointer(&code)))
	cl.check("clCreateKernel", code)

	return d, func(next, cells device.Array[uint32], first, count int) error {
		// The arrays are whole, so they begin where their buffers do.
		to, _ := opencl.Mem(next)
		from, _ := opencl.Mem(cells)
		cl.do("clSetKernelArg", stir, 0, unsafe.Sizeof(to), uintptr(unsafe.Pointer(&to)))
		cl.do("clSetKernelArg", stir, 1, unsafe.Sizeof(from), uintptr(unsafe.Pointer(&from)))
		cl.do("clSetKernelArg", stir, 2, 4, uintptr(unsafe.Pointer(new(uint32(first)))))
		cl.do("clSetKernelArg", stir, 3, 4, uintptr(unsafe.Pointer(new(uint32(width)))))
		cl.do("clEnqueueNDRangeKernel", uintptr(opencl.Queue(d)), stir, 1, 0,
			uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(new(groupSize))), 0, 0, 0)
		return cl.err
	}, cl.err
}
