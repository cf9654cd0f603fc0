//go:build slow

package libcuda

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/muster-ft/muster/internal/host/accel"
)

const (
	misuseVariable = "MUSTER_TEST_CUDA_MISUSE"
	unit           = 2 << 20
	readOnly       = 1
)

// call panics with the result unless that is zero.
//
//go:uintptrescapes
func call(name string, args ...uintptr) {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		panic(err)
	}
	function, err := purego.Dlsym(library, name)
	if err != nil {
		panic(err)
	}
	if result, _, _ := purego.SyscallN(function, args...); int32(result) != 0 {
		panic(fmt.Sprint(name, " gave ", int32(result)))
	}
}

var made uintptr

// get makes a call whose first argument is where its result goes.
//
//go:uintptrescapes
func get(name string, args ...uintptr) uintptr {
	call(name, append([]uintptr{uintptr(unsafe.Pointer(&made))}, args...)...)
	return made
}

func alloc(size uintptr) uintptr { return get("cuMemAlloc_v2", size) }

func create(size uintptr) uintptr {
	return get("cuMemCreate", size, uintptr(unsafe.Pointer(&[8]int32{1, 0, 1})), 0)
}

func reserve(alignment uintptr) uintptr { return get("cuMemAddressReserve", unit, alignment, 0, 0) }

func allow(address uintptr, access int32) uintptr {
	call("cuMemSetAccess", address, unit, uintptr(unsafe.Pointer(&[3]int32{1, 0, access})), 1)
	return address
}

func mapped(address uintptr) uintptr {
	call("cuMemMap", address, unit, 0, create(unit), 0)
	return address
}

func fill(address, size uintptr) { call("cuMemsetD8Async", address, 0, size, 0) }

func launch(code string, address uintptr) {
	text := []byte(`.version 6.0 .target sm_50 .address_size 64 .visible .entry k(.param .u64 p) {
		.reg .b64 %p; .reg .u32 %n; ld.param.u64 %p, [p]; ` + code + " }\x00")
	module := get("cuModuleLoadData", uintptr(unsafe.Pointer(&text[0])))
	function := get("cuModuleGetFunction", module, uintptr(unsafe.Pointer(&[2]byte{'k'})))
	call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, 0, uintptr(unsafe.Pointer(&[1]*uintptr{&address})), 0)
	call("cuCtxSynchronize")
}

const store = "st.global.u32 [%p], %n;"

// misuses are listed under what the process must say as it dies.
var misuses = map[string]func(){
	"no context is current":    func() { call("cuCtxPopCurrent_v2", 0); alloc(1) },
	"is no live event":         func() { e := get("cuEventCreate", 2); call("cuEventDestroy_v2", e); call("cuEventQuery", e) },
	"leaked allocation":        func() { alloc(1); call("cuDevicePrimaryCtxRelease_v2", 0) },
	"unexpected fault address": func() { accel.Addresses(alloc(1), 1)[0] = 1 },
	"out of bounds":            func() { fill(alloc(8)+1, 8) },
	"the ends overlap":         func() { a := alloc(8); call("cuMemcpyAsync", a, a+3, 4, 0) },
	"pitch is less than the width": func() {
		c := [16]uintptr{2: 2, 4: alloc(64), 6: 4, 9: 2, 11: alloc(64), 13: 8, 14: 8, 15: 2}
		call("cuMemcpy2DAsync_v2", uintptr(unsafe.Pointer(&c)), 0)
	},
	"cuMemCreate: the size is no multiple":         func() { create(4096) },
	"cuMemMap: the address or size is no multiple": func() { mapped(reserve(0)) },
	"is no live mapping":                           func() { allow(reserve(unit), readOnly) },
	"is not accessible":                            func() { fill(mapped(reserve(unit)), 1) },
	"is read-only":                                 func() { fill(allow(mapped(reserve(unit)), readOnly), 1) },
	"is still mapped":                              func() { call("cuMemAddressFree", mapped(reserve(unit)), unit) },
	"not created for such an export":               func() { get("cuMemExportToShareableHandle", create(unit), 1, 0) },
	"unfinished work uses the mapping": func() {
		a, flag := allow(mapped(reserve(unit)), 3), get("cuMemHostAlloc", 4, 0)
		clear(accel.Addresses(flag, 4))
		call("cuStreamWaitValue32_v2", 0, flag, 1, 0)
		fill(a, 1)
		call("cuMemUnmap", a, unit)
	},
	"cuMemAlloc_v2 gave 2":        func() { alloc(1 << 44) },
	"cuCtxSynchronize gave 700":   func() { launch(store, alloc(3)) },
	"cuCtxSynchronize gave 716":   func() { launch(store, alloc(8)+1) },
	"unknown instruction mul.u32": func() { launch("mul.u32 %n, %n, 2;", 0) },
	"%m is not declared":          func() { launch("add.u32 %n, %m, 2;", 0) },
	"%n does not match the type":  func() { launch("add.u64 %p, %p, %n;", 0) },
	"%tid.x cannot be used here":  func() { launch("add.u32 %n, %n, %tid.x;", 0) },
}

func TestSlowTheStandInCatchesMisuse(t *testing.T) {
	if misuse := misuses[os.Getenv(misuseVariable)]; misuse != nil {
		runtime.LockOSThread()
		call("cuInit", 0)
		call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", 0))
		misuse()
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	env, _ := build(t)
	for want := range misuses {
		output, err := run(t, append(env, misuseVariable+"="+want), self, "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		if err == nil || !strings.Contains(output, want) {
			t.Errorf("want %q, got %v:\n%s", want, err, output)
		}
	}
}
