package accel

import "unsafe"

// Addresses returns a range of addresses outside the Go heap.
func Addresses(address uintptr, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
}
