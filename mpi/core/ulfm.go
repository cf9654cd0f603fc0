//go:build linux

package main

// #include "core.h"
import "C"

import "github.com/muster-ft/muster/internal/mpi/comm"

//export core_comm_revoke
func core_comm_revoke(id C.int) C.int {
	enter()
	defer leave()
	c := commOf(id)
	err := c.Usable()
	if err == nil {
		c.Revoke()
	}
	return code(err)
}

// A program may do nothing but ask, so this and core_comm_failed make progress.
//
//export core_comm_revoked
func core_comm_revoked(id C.int) C.bool {
	enter()
	defer leave()
	engine.Poll()
	return C.bool(commOf(id).Revoked())
}

//export core_comm_failed
func core_comm_failed(id C.int, members *C.int) C.int {
	enter()
	defer leave()
	engine.Poll()
	c := commOf(id)
	for i, f := range c.Failures() {
		array(members, c.Size())[i] = C.int(c.Member(f.Rank))
	}
	return C.int(len(c.Failures()))
}

//export core_comm_acknowledge
func core_comm_acknowledge(id, n C.int) C.int {
	enter()
	defer leave()
	return C.int(commOf(id).Acknowledge(int(n)))
}

func beginAgree(id C.int, flag *C.int) *comm.Agreement {
	return commOf(id).Begin(comm.Agree, uint64(uint32(*flag)))
}

//export core_comm_agree
func core_comm_agree(id C.int, flag *C.int) C.int {
	enter()
	defer leave()
	a := beginAgree(id, flag)
	err := a.Wait(forever)
	*flag = C.int(a.Flags)
	return code(err)
}

//export core_comm_iagree
func core_comm_iagree(r *C.struct_core_request, id C.int, flag *C.int) {
	enter()
	defer leave()
	engine.Hurry()
	a := beginAgree(id, flag)
	track(r, a.Request("Iagree"), func(*C.struct_core_request) { *flag = C.int(a.Flags) })
}

//export core_comm_shrink
func core_comm_shrink(id C.int, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) {
		a := commOf(id).Begin(comm.Shrink, 0)
		err := a.Wait(forever)
		return a.Comm(), err
	})
}

//export core_comm_ishrink
func core_comm_ishrink(r *C.struct_core_request, id C.int, made *C.struct_core_comm) {
	enter()
	defer leave()
	trackCreation(r, "Ishrink", commOf(id).Begin(comm.Shrink, 0), made)
}
