package main

import (
	"runtime"
	"unsafe"

	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/device/cuda"
)

// NVIDIA's driver compiles PTX for the GPU at hand, so no toolkit is needed.
const ptxSource = `
.version 6.0
.target sm_50
.address_size 64

.visible .entry stir(.param .u64 next, .param .u64 cells, .param .u32 first, .param .u32 width)
{
	.reg .u32 %i, %group, %size, %thread, %w, %v, %x;
	.reg .u64 %to, %from, %row, %at;

	// i = first + blockIdx.x*blockDim.x + threadIdx.x
	ld.param.u32 %i, [first];
	mov.u32 %group, %ctaid.x;
	mov.u32 %size, %ntid.x;
	mov.u32 %thread, %tid.x;
	mad.lo.u32 %i, %group, %size, %i;
	add.u32 %i, %i, %thread;

	// to = &next[i], from = &cells[i], row = the bytes of a row
	ld.param.u64 %to, [next];
	ld.param.u64 %from, [cells];
	ld.param.u32 %w, [width];
	cvta.to.global.u64 %to, %to;
	cvta.to.global.u64 %from, %from;
	mad.wide.u32 %to, %i, 4, %to;
	mad.wide.u32 %from, %i, 4, %from;
	mul.wide.u32 %row, %w, 4;

	ld.global.u32 %x, [%from];
	mul.lo.u32 %v, %x, 3;
	ld.global.u32 %x, [%from+-4];
	mad.lo.u32 %v, %x, 5, %v;
	ld.global.u32 %x, [%from+4];
	mad.lo.u32 %v, %x, 7, %v;
	sub.u64 %at, %from, %row;
	ld.global.u32 %x, [%at];
	mad.lo.u32 %v, %x, 11, %v;
	add.u64 %at, %from, %row;
	ld.global.u32 %x, [%at];
	mad.lo.u32 %v, %x, 13, %v;

	shr.u32 %x, %v, 15;
	xor.b32 %v, %v, %x;
	st.global.u32 [%to], %v;
	ret;
}
`

func openCUDA(index int) (*device.Device, kernel, error) {
	d, err := cuda.Open(index)
	if err != nil {
		return nil, nil, err
	}
	cu := load("libcuda.so.1")
	// A context is current for a thread, and a goroutine may change threads between two calls.
	inContext := func(calls func()) error {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		cu.do("cuCtxSetCurrent", cuda.Context(d))
		calls()
		return cu.err
	}
	var module, stir uintptr
	err = inContext(func() {
		cu.do("cuModuleLoadData", uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(text(ptxSource))))
		cu.do("cuModuleGetFunction", uintptr(unsafe.Pointer(&stir)), module, uintptr(unsafe.Pointer(text("stir"))))
	})

	return d, func(next, cells device.Array[uint32], first, count int) error {
		parameters := [...]unsafe.Pointer{
			unsafe.Pointer(new(cuda.Pointer(next))), unsafe.Pointer(new(cuda.Pointer(cells))),
			unsafe.Pointer(new(uint32(first))), unsafe.Pointer(new(uint32(width))),
		}
		return inContext(func() {
			const sharedBytes, defaultStream = 0, 0
			cu.do("cuLaunchKernel", stir, uintptr(count/groupSize), 1, 1, groupSize, 1, 1, sharedBytes, defaultStream,
				uintptr(unsafe.Pointer(&parameters)), 0)
		})
	}, err
}
