//go:build cgo && linux

package main

import "unsafe"

// memory returns the program's bytes at an address.
func memory(address uintptr, size int) []byte {
	if size == 0 {
		return nil // the address may be anything
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}

// array returns n elements of a C array.
func array[T any, N ~int | ~int32 | ~int64](first *T, n N) []T { return unsafe.Slice(first, n) }
