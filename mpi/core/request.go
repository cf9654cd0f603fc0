//go:build linux

package main

// #include "core.h"
import "C"

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// A request is an operation whose result the front has yet to get.
type request struct {
	pml.Request
	// then, if it is set, follows the storing of the final result, on the thread that asked for it. It may add to
	// that result, or track a further operation, and keeps the lock.
	then func(r *C.struct_core_request)
}

var requests table[request]

// track makes r stand for an operation that has begun.
func track(r *C.struct_core_request, h pml.Request, then func(*C.struct_core_request)) {
	r.id, r.done, r.error = C.int(requests.add(request{h, then})), false, C.CORE_OK
}

func store(r *C.struct_core_request, status p2p.Status, err error) {
	r.done, r.error = true, code(err)
	r.source, r.source_tag, r.bytes = C.int(status.Source), C.int(status.Tag), C.int64_t(status.Bytes)
}

func handleOf(r *C.struct_core_request) pml.Request {
	if r.done {
		return pml.Request{}
	}
	return requests.at(int32(r.id)).Request
}

// collect stores the result of a request that has one.
func collect(r *C.struct_core_request) {
	if h := handleOf(r); h.Ready() {
		status, err := h.Result()
		conclude(r, status, err)
	} else if !r.done {
		r.error = C.CORE_OK // it may have been pending
	}
}

func conclude(r *C.struct_core_request, status p2p.Status, err error) {
	if store(r, status, err); err != nil && errors.Is(err, fault.ErrProcFailedPending) {
		r.done = false
	} else if then := requests.remove(int32(r.id)).then; then != nil {
		then(r)
	}
}

// collectAll reports whether a request has failed.
func collectAll(all []*C.struct_core_request) (failed bool) {
	for _, r := range all {
		collect(r)
		failed = failed || r.error != C.CORE_OK && r.error != C.CORE_CANCELED
	}
	return failed
}

// core_complete reports that the front may answer the next tests by itself. It may not where ranks share a core, since
// tests then yield it.
//
//export core_complete
func core_complete(first **C.struct_core_request, n, until C.int) (mayRest C.bool) {
	all := array(first, n)
	enter()
	switch until {
	case C.CORE_POLL:
		poll(all)
		mayRest = !C.bool(engine.Control().Oversubscribed())
	case C.CORE_ANY:
		awaitAny(all)
	default:
		awaitAll(all)
	}
	leave()
	return mayRest
}

func poll(all []*C.struct_core_request) {
	for _, r := range all {
		// One test polls for all.
		if h := handleOf(r); !bool(r.done) && !h.Succeeded() {
			if status, final, err := h.Test(); final || err != nil {
				conclude(r, status, err)
			}
			break
		}
	}
	engine.Flush()
	collectAll(all)
}

func awaitAny(all []*C.struct_core_request) {
	for {
		i, status, err := engine.WaitAny(forever, len(all), func(i int) pml.Request { return handleOf(all[i]) })
		if i < 0 {
			break
		}
		if conclude(all[i], status, err); all[i].done || all[i].error != C.CORE_OK {
			break
		}
	}
	collectAll(all)
}

// awaitAll stops at the first failure, since the other requests may wait for a rank that waits for our revoke.
func awaitAll(all []*C.struct_core_request) {
	engine.Flush()
	var seen uint64
	for i, r := range all {
		for !r.done {
			slot := requests.at(int32(r.id))
			if h := slot.Request; !h.Succeeded() {
				seen = h.AwaitOrSetback(seen)
			} else if slot.then == nil {
				status, _ := h.Result()
				store(r, status, nil)
				requests.release(int32(r.id))
				break
			}
			if collect(r); r.done && r.error == C.CORE_OK {
				break
			}
			if collectAll(all[i:]) {
				return
			}
		}
	}
}

//export core_cancel
func core_cancel(r *C.struct_core_request) {
	enter()
	defer leave()
	handleOf(r).Cancel()
}

//export core_grequest_start
func core_grequest_start(r *C.struct_core_request) {
	enter()
	defer leave()
	track(r, self.Orchestrate(&p2p.Op{Name: "Grequest", Rank: p2p.ProcNull, OnCancel: func() {}}), nil)
}

//export core_grequest_complete
func core_grequest_complete(r *C.struct_core_request) {
	enter()
	defer leave()
	if h := handleOf(r); !bool(r.done) && !h.Ready() {
		h.Complete(nil)
	}
}
