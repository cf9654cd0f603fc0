//go:build linux

package main

// #include "core.h"
import "C"

import (
	"slices"

	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/pml"
)

// publishIfMade is publish for a result that may be nil, which the front sees as the id 0.
func publishIfMade(c *comm.Comm) C.struct_core_comm {
	if c == nil {
		return C.struct_core_comm{}
	}
	return publish(c)
}

// create is the whole of a blocking call that may make a communicator.
func create(made *C.struct_core_comm, call func() (*comm.Comm, error)) C.int {
	enter()
	defer leave()
	c, err := call()
	*made = publishIfMade(c)
	return code(err)
}

// creation is a call that makes a communicator in the background.
type creation interface {
	Request(name string) pml.Request
	Comm() *comm.Comm
}

// trackCreation fills in made twice: now with a stand-in that refuses every operation, and with the result when r is done.
func trackCreation(r *C.struct_core_request, name string, call creation, made *C.struct_core_comm) {
	standIn := self.Table().OpenSelf()
	_ = standIn.Free() // fails only the second time
	*made = publish(standIn)
	engine.Hurry()
	track(r, call.Request(name), func(*C.struct_core_request) { *made = publishIfMade(call.Comm()) })
}

func memberList(first *C.int, n C.int) []int {
	members := make([]int, n)
	for rank, m := range array(first, n) {
		members[rank] = int(m)
	}
	return members
}

//export core_comm_dup
func core_comm_dup(id C.int, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) { return commOf(id).Dup(forever) })
}

//export core_comm_idup
func core_comm_idup(r *C.struct_core_request, id C.int, made *C.struct_core_comm) {
	enter()
	defer leave()
	trackCreation(r, "Idup", commOf(id).Idup(), made)
}

//export core_comm_split
func core_comm_split(id, color, key C.int, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) { return commOf(id).Split(forever, int(color), int(key)) })
}

// core_comm_host returns a color for this rank's host, and says whether all the ranks are on it.
//
//export core_comm_host
func core_comm_host(id C.int, all *C.bool) C.int {
	enter()
	defer leave()
	c := commOf(id)
	*all = slices.Max(c.Hosts()) == 0
	return C.int(c.Hosts()[c.Rank()])
}

//export core_comm_create_group
func core_comm_create_group(id C.int, members *C.int, n, tag C.int, made *C.struct_core_comm) C.int {
	group := memberList(members, n)
	return create(made, func() (*comm.Comm, error) { return commOf(id).CreateGroup(forever, group, int(tag)) })
}

//export core_comm_from_group
func core_comm_from_group(members *C.int, n C.int, tag *C.char, made *C.struct_core_comm) C.int {
	group := memberList(members, n)
	return create(made, func() (*comm.Comm, error) { return self.Table().CreateFromGroup(group, C.GoString(tag)) })
}

//export core_comm_connect
func core_comm_connect(id, leader, peer, remote, tag C.int, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) {
		return commOf(id).Connect(forever, int(leader), commOf(peer), int(remote), int(tag))
	})
}

//export core_comm_connect_groups
func core_comm_connect_groups(members *C.int, n, leader, remote C.int, tag *C.char, made *C.struct_core_comm) C.int {
	group := memberList(members, n)
	return create(made, func() (*comm.Comm, error) {
		return self.Table().ConnectGroups(group, int(leader), int(remote), C.GoString(tag))
	})
}

//export core_comm_merge
func core_comm_merge(id C.int, high C.bool, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) { return commOf(id).Merge(forever, bool(high)) })
}
