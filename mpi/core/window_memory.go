//go:build linux

package main

// #include "core.h"
import "C"

import (
	"os"

	"github.com/muster-ft/muster/internal/base/wire"
)

//export core_segment_new
func core_segment_new(s *C.struct_core_segment, bytes C.int64_t) C.int {
	made, err := member.Alloc(int(bytes))
	if err == nil {
		at := member.Locate(made)
		*s = C.struct_core_segment{address: address(made), pid: C.int64_t(os.Getpid()), inode: C.uint64_t(at.Segment), descriptor: C.uint64_t(at.Handle)}
	}
	return code(err)
}

// core_segment_open maps the segment that another process has made.
//
//export core_segment_open
func core_segment_open(s *C.struct_core_segment) C.int {
	mapped, err := member.AllocAt(int(s.pid), wire.Location{Segment: uint64(s.inode), Handle: uint64(s.descriptor)})
	s.address = address(mapped)
	return code(err)
}

//export core_segment_free
func core_segment_free(s *C.struct_core_segment) {
	_ = member.Free(memory(uintptr(s.address), 1)) // if an operation or another window still uses it, it has to stay
}

//export core_win_attach
func core_win_attach(id C.int, first C.uintptr_t, bytes C.int64_t) {
	enter()
	defer leave()
	w := windowOf(id)
	w.Attach(int(first)-w.base, int(bytes))
}

//export core_win_detach
func core_win_detach(id C.int, first C.uintptr_t) C.bool {
	enter()
	defer leave()
	w := windowOf(id)
	return C.bool(w.Detach(int(first) - w.base))
}
