//go:build linux

package main

// #include "core.h"
import "C"

import (
	"errors"
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/osc"
)

var classes = []struct {
	err  error
	code C.int
}{
	{fault.ErrRevoked, C.CORE_REVOKED},
	{fault.ErrProcFailedPending, C.CORE_PROC_FAILED_PENDING},
	{fault.ErrProcFailed, C.CORE_PROC_FAILED},
	{fault.ErrTruncated, C.CORE_TRUNCATED},
	{fault.ErrCanceled, C.CORE_CANCELED},
	{osc.ErrEpoch, C.CORE_RMA_SYNC},
	{osc.ErrUnattached, C.CORE_RMA_RANGE},
	{fault.ErrInvalid, C.CORE_INVALID},
	{fault.ErrSpawn, C.CORE_SPAWN},
	{fault.ErrPort, C.CORE_PORT},
	{fault.ErrName, C.CORE_NAME},
	{fault.ErrService, C.CORE_SERVICE},
	{fault.ErrJobDone, C.CORE_JOB_DONE},
}

// latest has the last error of each class. Most are never printed.
var latest [C.CORE_ERRORS]atomic.Pointer[error]

// code returns an error as the front takes it. It needs no lock.
func code(err error) C.int {
	if err == nil {
		return C.CORE_OK
	}
	return record(err)
}

func record(err error) C.int {
	class := C.int(C.CORE_OTHER)
	for _, c := range classes {
		if errors.Is(err, c.err) {
			class = c.code
			break
		}
	}
	latest[class].Store(&err)
	return class
}

//export core_reason
func core_reason(class C.int, text *C.char, size C.int) {
	reason := ""
	if err := latest[class].Load(); err != nil {
		cause := *err
		// The front names the call and the rank.
		if labeled, ok := errors.AsType[*fault.Labeled](cause); ok {
			cause = labeled.Err
		}
		reason = cause.Error()
	}
	giveText(reason, text, size)
}

// giveText copies as much as fits.
func giveText(from string, text *C.char, size C.int) {
	for i, b := range append([]byte(from[:min(len(from), int(size)-1)]), 0) {
		array(text, size)[i] = C.char(b)
	}
}
