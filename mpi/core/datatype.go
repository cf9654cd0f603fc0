//go:build linux

package main

// #include "core.h"
import "C"

import (
	"runtime/cgo"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// derived is a datatype whose copies do not lie in one piece. It never changes, so no lock guards it.
type derived struct {
	shape  datatype.Shape
	extent int
}

// copies returns count copies of the datatype that a handle names.
func copies(handle C.uintptr_t, count C.int64_t) datatype.Shape {
	t := cgo.Handle(handle).Value().(*derived)
	return t.shape.Repeat(int(count), t.extent, 1)
}

// core_type_new describes a datatype that repeats its members, stride bytes apart.
//
//export core_type_new
func core_type_new(first *C.struct_core_member, n C.int, repeats, stride, extent C.int64_t) C.uintptr_t {
	members := array(first, n)
	once := datatype.Join(len(members), func(i int) datatype.Shape {
		m := &members[i]
		if m._type == 0 {
			return datatype.Block(int(m.length), 1).Shift(int(m.displacement), 1)
		}
		return copies(m._type, m.length).Shift(int(m.displacement), 1)
	})
	return C.uintptr_t(cgo.NewHandle(&derived{once.Repeat(int(repeats), int(stride), 1), int(extent)}))
}

// core_type_free forgets a handle. Operations and other datatypes keep the shape for as long as they need it.
//
//export core_type_free
func core_type_free(handle C.uintptr_t) { cgo.Handle(handle).Delete() }
