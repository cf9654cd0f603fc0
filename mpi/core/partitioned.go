//go:build linux

package main

// #include "core.h"
import "C"

import "github.com/muster-ft/muster/internal/mpi/comm"

var channels table[*comm.Channel]

func channelOf(id C.int) *comm.Channel { return *channels.at(int32(id)) }

//export core_partitioned_open
func core_partitioned_open(r *C.struct_core_request) C.int {
	enter()
	defer leave()
	return C.int(channels.add(commOf(r.comm).OpenChannel(buffer(&r.buffer), int(r.rank), int(r.tag), r.verb == C.CORE_SEND)))
}

//export core_partitioned_start
func core_partitioned_start(r *C.struct_core_request, id C.int) {
	enter()
	defer leave()
	engine.Hurry()
	track(r, channelOf(id).Start(), func(r *C.struct_core_request) {
		if r.source, r.source_tag = r.rank, r.tag; r.rank != C.CORE_PROC_NULL && r.error == C.CORE_OK {
			r.bytes = r.buffer.bytes
		}
	})
}

//export core_partitioned_release
func core_partitioned_release(id C.int) {
	enter()
	defer leave()
	channelOf(id).Release()
	engine.Flush()
}

// core_partitioned_test leaves the request alone, since other threads may be testing it too.
//
//export core_partitioned_test
func core_partitioned_test(id C.int, arrived *C.int) C.int {
	enter()
	defer leave()
	engine.Poll()
	over, err := channelOf(id).Result()
	if *arrived = 0; over && err == nil {
		*arrived = 1
	}
	return code(err)
}

//export core_partitioned_close
func core_partitioned_close(id C.int) {
	enter()
	defer leave()
	channels.remove(int32(id)).Close()
}
