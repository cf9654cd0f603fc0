//go:build linux

package main

// #include "core.h"
import "C"

import "github.com/muster-ft/muster/internal/base/datatype"

// buffer describes the program's memory, as bytes. It needs no lock.
func buffer(b *C.struct_core_buffer) datatype.Buffer {
	if b._type != 0 {
		return datatype.Foreign(uintptr(b.address), copies(b._type, b.count))
	}
	return datatype.Bytes(memory(uintptr(b.address), int(b.bytes)))
}

// core_copy copies all of from to the start of to. One of the two lies in one piece.
//
//export core_copy
func core_copy(to, from *C.struct_core_buffer) {
	target, source := buffer(to), buffer(from)
	if packed, ok := source.Contiguous(); ok {
		target.Unpack(packed, 0)
	} else {
		source.Pack(target.Extent()[:source.Size()], 0)
	}
}
