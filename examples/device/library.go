package main

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// A library calls C functions by name, without cgo. After a failure it calls no more, and keeps the error.
type library struct {
	handle uintptr
	err    error
}

func load(path string) *library {
	// The loader leaves its error with the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(path, purego.RTLD_NOW)
	return &library{handle, err}
}

// call returns a function's result. The directive keeps alive, and in place, what its arguments point to.
//
//go:uintptrescapes
func (l *library) call(name string, args ...uintptr) (result uintptr) {
	var function uintptr
	if l.err == nil {
		function, l.err = purego.Dlsym(l.handle, name)
	}
	if l.err == nil {
		result, _, _ = purego.SyscallN(function, args...)
	}
	return result
}

// do calls a function that returns zero or an error code.
//
//go:uintptrescapes
func (l *library) do(name string, args ...uintptr) { l.check(name, int32(l.call(name, args...))) }

func (l *library) check(name string, code int32) {
	if l.err == nil && code != 0 {
		l.err = fmt.Errorf("%s: error %d", name, code)
	}
}

// text returns the start of a C string.
func text(s string) *byte { return &append([]byte(s), 0)[0] }
