//go:build linux

package main

// #include "core.h"
import "C"

import (
	"cmp"
	"errors"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/osc"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// A file is what the ranks that have opened one share: a window, whose communicator carries their collectives. The
// front does the reading and writing. Unlike a lock on the file itself, the window's is lost by a rank that has frozen.
type file struct {
	*comm.Window
	revokedHere bool // by the program
}

// keeper is the rank that has a file's shared pointer, and its lock.
const keeper = 0

var files table[*file]

// enterAside is enter for a call that may be on one of the front's own threads.
func enterAside() {
	if engine.Lock(); batch != nil {
		beginBatch(false)
	}
}

// withFile is the whole of a call on a file.
func withFile(id C.int, call func(f *file) error) C.int {
	enterAside()
	defer leave()
	f := *files.at(int32(id))
	err := call(f)
	// A rank that closes the file after a failure revokes it, and the program should hear of the failure.
	if errors.Is(err, fault.ErrRevoked) && !f.revokedHere && len(f.Comm.Failures()) > 0 {
		err = fault.ProcFailed(f.Comm.Failures()...)
	}
	return code(err)
}

//export core_file_open
func core_file_open(parent C.int, id *C.int) C.int {
	enter()
	defer leave()
	w, err := commOf(parent).NewWindow(forever, datatype.Value(new(int64)))
	if err == nil {
		*id = C.int(files.add(&file{Window: w}))
	}
	return code(err)
}

// core_file_close ends the file, whatever it returns.
//
//export core_file_close
func core_file_close(id C.int) C.int {
	return withFile(id, func(f *file) error {
		files.remove(int32(id))
		return f.Free(forever)
	})
}

//export core_file_revoke
func core_file_revoke(id C.int) {
	withFile(id, func(f *file) error {
		f.revokedHere = true
		f.Comm.Revoke()
		return nil
	})
}

//export core_file_collective
func core_file_collective(id C.int, d *C.struct_core_collective) C.int {
	var call coll.Call
	describeCollective(&call, d)
	return withFile(id, func(f *file) error { return f.Comm.RunCollective(forever, &call) })
}

// core_file_pointer adds value to the shared pointer, or sets that to it. value becomes what the pointer was.
//
//export core_file_pointer
func core_file_pointer(id C.int, add C.bool, value *C.int64_t) C.int {
	op, operand, before := datatype.Operator{Builtin: datatype.Overwrite}, int64(*value), new(int64)
	if add {
		op.Builtin = datatype.Sum
	}
	return withFile(id, func(f *file) error {
		if err := f.Lock(forever, keeper, osc.Shared); err != nil {
			return err
		}
		err := f.FetchAndOp(datatype.Value(&operand), datatype.Value(before), keeper, 0, op)
		err = cmp.Or(err, f.Unlock(forever, keeper))
		*value = C.int64_t(*before)
		return err
	})
}

//export core_file_lock
func core_file_lock(id C.int, exclusive C.bool) C.int {
	mode := osc.Shared
	if exclusive {
		mode = osc.Exclusive
	}
	return withFile(id, func(f *file) error { return f.Lock(forever, keeper, mode) })
}

//export core_file_unlock
func core_file_unlock(id C.int) C.int {
	return withFile(id, func(f *file) error { return f.Unlock(forever, keeper) })
}

// core_file_begin makes r stand for a non-blocking access, which sets bytes before core_file_end.
//
//export core_file_begin
func core_file_begin(r *C.struct_core_request, bytes *C.int64_t) {
	enter()
	defer leave()
	h := self.Orchestrate(&p2p.Op{Name: "File access", Rank: p2p.ProcNull, OnCancel: func() {}})
	track(r, h, func(r *C.struct_core_request) { r.bytes = *bytes })
}

//export core_file_end
func core_file_end(r *C.struct_core_request) {
	enterAside()
	defer leave()
	if h := handleOf(r); !bool(r.done) && !h.Ready() {
		h.Complete(nil)
	}
}

// core_file_copy packs data into all of flat, or unpacks it, starting so many bytes into the data. It takes no lock.
//
//export core_file_copy
func core_file_copy(data *C.struct_core_buffer, from C.int64_t, flat *C.struct_core_buffer, unpack C.bool) {
	if b, bytes := buffer(data), buffer(flat).Extent(); unpack {
		b.Unpack(bytes, int(from))
	} else {
		b.Pack(bytes, int(from))
	}
}
