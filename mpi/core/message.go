//go:build linux

package main

// #include "core.h"
import "C"

import (
	"cmp"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

func opOf(name string, r *C.struct_core_request) p2p.Op {
	return p2p.Op{Name: name, Rank: int(r.rank), Tag: int(r.tag), Synchronous: r.verb == C.CORE_SSEND}
}

func sendExpress(c *comm.Comm, b datatype.Buffer, r *C.struct_core_request) bool {
	if r.verb != C.CORE_SEND || !c.SendExpress(b, int(r.rank), int(r.tag)) {
		return false
	}
	r.done, r.error = true, C.CORE_OK
	return true
}

// nullOnRevoked reports an operation that the engine lets succeed, and that fails on Open MPI, as programs expect.
func nullOnRevoked(r *C.struct_core_request) bool {
	return r.rank == C.CORE_PROC_NULL && commOf(r.comm).Revoked()
}

func isend(name string, r *C.struct_core_request, b datatype.Buffer) pml.Request {
	c, op := commOf(r.comm), opOf(name, r)
	if nullOnRevoked(r) {
		return c.Refuse(&op, fault.ErrRevoked)
	}
	return c.Isend(b, &op)
}

func send(name string, r *C.struct_core_request) {
	if nullOnRevoked(r) {
		store(r, p2p.Status{}, fault.ErrRevoked)
	} else if c, b := commOf(r.comm), buffer(&r.buffer); !sendExpress(c, b, r) {
		op := opOf(name, r)
		op.Attended = true
		store(r, p2p.Status{}, c.Send(forever, b, &op))
	}
}

func irecv(name string, r *C.struct_core_request) pml.Request {
	c, b := commOf(r.comm), buffer(&r.buffer)
	if h, ok := c.IrecvExpress(name, b, int(r.rank), int(r.tag)); ok {
		return h
	}
	op := opOf(name, r)
	if nullOnRevoked(r) {
		return c.Refuse(&op, fault.ErrRevoked)
	}
	return c.Irecv(b, &op)
}

func finish(r *C.struct_core_request, h pml.Request) {
	status, err := h.Finish(forever)
	store(r, status, err)
}

//export core_send
func core_send(r *C.struct_core_request) {
	enter()
	send("Send", r)
	leave()
}

//export core_recv
func core_recv(r *C.struct_core_request) {
	enter()
	finish(r, irecv("Recv", r))
	leave()
}

//export core_sendrecv
func core_sendrecv(out, in *C.struct_core_request) {
	enter()
	h := irecv("Sendrecv", in)
	send("Sendrecv", out)
	finish(in, h)
	leave()
}

//export core_post
func core_post(r *C.struct_core_request) {
	enter()
	post(r, true)
	leave()
}

// post begins a send or a receive. Only the program's own thread may find it done, since the front reads that unlocked.
func post(r *C.struct_core_request, mayBeDone bool) {
	if r.verb == C.CORE_RECV {
		h := irecv("Irecv", r)
		r.id = C.int(requests.add(request{Request: h}))
	} else if c, b := commOf(r.comm), buffer(&r.buffer); !mayBeDone || !sendExpress(c, b, r) {
		track(r, isend("Isend", r, b), nil)
	}
}

// core_isendrecv makes in stand for the receive, and then for the send.
//
//export core_isendrecv
func core_isendrecv(out, in *C.struct_core_request) {
	enter()
	defer leave()
	receiving := irecv("Isendrecv", in)
	sending := isend("Isendrecv", out, buffer(&out.buffer))
	track(in, receiving, func(r *C.struct_core_request) {
		received := *r
		track(r, sending, func(r *C.struct_core_request) {
			received.error = cmp.Or(received.error, r.error)
			*r = received
		})
		collect(r)
	})
}

// messages are those that a probe has taken out of matching.
var messages table[*pml.Message]

// core_probe leaves r not done if there is no message yet. If message is set, it claims the one that it finds.
//
//export core_probe
func core_probe(r *C.struct_core_request, block C.bool, message *C.int) {
	enter()
	defer leave()
	m, found, err := commOf(r.comm).Probe(forever, int(r.rank), int(r.tag), bool(block))
	if !found && err == nil {
		return
	}
	if store(r, m.Status(), err); found && message != nil {
		m.Claim()
		*message = C.int(messages.add(m))
	}
}

//export core_mrecv
func core_mrecv(r *C.struct_core_request, message C.int) {
	enter()
	defer leave()
	track(r, messages.remove(int32(message)).Receive(buffer(&r.buffer), &p2p.Op{Name: "Mrecv"}), nil)
}
