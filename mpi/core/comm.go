//go:build linux

package main

// #include "core.h"
import "C"

import "github.com/muster-ft/muster/internal/mpi/comm"

var comms table[*comm.Comm]

func commOf(id C.int) *comm.Comm { return *comms.at(int32(id)) }

// publish gives a communicator to the front.
func publish(c *comm.Comm) C.struct_core_comm {
	return C.struct_core_comm{id: C.int(comms.add(c)), rank: C.int(c.Rank()), size: C.int(c.Size()), boundary: C.int(c.Boundary())}
}

//export core_comm_members
func core_comm_members(id C.int, members *C.int) {
	enter()
	defer leave()
	c := commOf(id)
	for rank, m := range c.Members() {
		array(members, c.Size())[rank] = C.int(m)
	}
}

//export core_comm_free
func core_comm_free(id C.int) {
	enter()
	defer leave()
	_ = comms.remove(int32(id)).Free() // fails only the second time
}
