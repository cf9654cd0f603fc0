//go:build linux

package main

// #include "core.h"
import "C"

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

var kinds = [...]struct {
	kind coll.Kind
	name string
}{
	C.CORE_BARRIER:        {coll.Barrier, "Barrier"},
	C.CORE_BCAST:          {coll.Bcast, "Bcast"},
	C.CORE_REDUCE:         {coll.Reduce, "Reduce"},
	C.CORE_ALLREDUCE:      {coll.Allreduce, "Allreduce"},
	C.CORE_REDUCE_SCATTER: {coll.ReduceScatter, "ReduceScatter"},
	C.CORE_SCAN:           {coll.Scan, "Scan"},
	C.CORE_EXSCAN:         {coll.Exscan, "Exscan"},
	C.CORE_GATHER:         {coll.Gather, "Gather"},
	C.CORE_GATHERV:        {coll.Gatherv, "Gatherv"},
	C.CORE_SCATTER:        {coll.Scatter, "Scatter"},
	C.CORE_SCATTERV:       {coll.Scatterv, "Scatterv"},
	C.CORE_ALLGATHER:      {coll.Allgather, "Allgather"},
	C.CORE_ALLGATHERV:     {coll.Allgatherv, "Allgatherv"},
	C.CORE_ALLTOALL:       {coll.Alltoall, "Alltoall"},
	C.CORE_ALLTOALLV:      {coll.Alltoallv, "Alltoallv"},
	C.CORE_NEIGHBORS:      {coll.Neighbors, "Neighbors"},
}

// describeCollective fills in a call, apart from its Boundary. It needs no lock.
func describeCollective(call *coll.Call, d *C.struct_core_collective) {
	call.Kind, call.Name = kinds[d.kind].kind, kinds[d.kind].name
	call.Root, call.Loose, call.InPlace = int(d.root), true, bool(d.in_place)
	call.Send, call.SendCounts, call.Destinations = side(&d.send)
	call.Recv, call.RecvCounts, call.Sources = side(&d.recv)
	if d.op.element > 0 {
		call.Op = operator(&d.op)
	}
}

func side(s *C.struct_core_side) (whole datatype.Buffer, counts, ranks []int) {
	if s.blocks == nil {
		return buffer(&s.whole), nil, nil
	}
	blocks := array(s.blocks, s.n)
	counts = make([]int, s.n)
	for i := range blocks {
		counts[i] = int(blocks[i].bytes)
	}
	if s.ranks != nil {
		ranks = make([]int, s.n)
		for i, rank := range array(s.ranks, s.n) {
			ranks[i] = int(rank)
		}
	}
	if !s.scattered {
		return buffer(&s.whole), counts, ranks
	}
	parts := make([]datatype.Buffer, s.n)
	for i := range blocks {
		parts[i] = buffer(&blocks[i])
	}
	return datatype.Concat(parts...), counts, ranks
}

//export core_collective
func core_collective(d *C.struct_core_collective) C.int {
	var call coll.Call
	describeCollective(&call, d)
	enter()
	c := commOf(d.comm)
	call.Boundary = c.Boundary()
	err := c.RunCollective(forever, &call)
	leave()
	return code(err)
}

// core_collective_start runs on the channel of a persistent collective, unless that is 0.
//
//export core_collective_start
func core_collective_start(d *C.struct_core_collective, channel C.int, r *C.struct_core_request) {
	var call coll.Call
	describeCollective(&call, d)
	enter()
	defer leave()
	engine.Hurry()
	c := commOf(d.comm)
	if call.Boundary = c.Boundary(); channel == 0 {
		track(r, c.Collective(&call), nil)
	} else {
		track(r, commOf(channel).Collective(&call), func(r *C.struct_core_request) { blameFailures(r, c) })
	}
}

// blameFailures reports the failure that has revoked a channel, since the program has revoked nothing.
func blameFailures(r *C.struct_core_request, c *comm.Comm) {
	if r.error == C.CORE_REVOKED && !c.Revoked() && len(c.Failures()) > 0 {
		r.error = code(fault.ProcFailed(c.Failures()...))
	}
}

// core_collective_channel makes a communicator for one persistent collective, because ranks may start theirs in
// different orders. core_comm_free frees it.
//
//export core_collective_channel
func core_collective_channel(id C.int, channel *C.int) C.int {
	enter()
	defer leave()
	c := commOf(id)
	dup, err := c.Dup(forever)
	if err == nil {
		c.Shadow(dup)
		*channel = publish(dup).id
	}
	return code(err)
}
