//go:build linux

package main

// #include "core.h"
import "C"

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/osc"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// packedSizes has those of the numbers, since a target is told only which one an operation has.
var packedSizes = [C.CORE_NUMBERS]int{
	C.CORE_INT8: 1, C.CORE_INT16: 2, C.CORE_INT32: 4, C.CORE_INT64: 8, C.CORE_UINT8: 1, C.CORE_UINT16: 2, C.CORE_UINT32: 4, C.CORE_UINT64: 8,
	C.CORE_FLOAT16: 2, C.CORE_FLOAT32: 4, C.CORE_FLOAT64: 8, C.CORE_COMPLEX64: 8, C.CORE_COMPLEX128: 16,
	C.CORE_LONG_DOUBLE: 16, C.CORE_LONG_DOUBLE_COMPLEX: 32, C.CORE_QUAD: 16, C.CORE_QUAD_COMPLEX: 32,
	C.CORE_SHORT_INT: 6, C.CORE_INT_INT: 8, C.CORE_LONG_INT: 12, C.CORE_FLOAT_INT: 8, C.CORE_DOUBLE_INT: 12, C.CORE_LONG_DOUBLE_INT: 20,
	C.CORE_FLOAT_FLOAT: 8, C.CORE_DOUBLE_DOUBLE: 16,
}

// reductions is made with the first window. It is in the order of the front's kernels.
var reductions []osc.Reduction

func allReductions(inC **C.core_kernel) []osc.Reduction {
	if reductions != nil {
		return reductions
	}
	reductions = make([]osc.Reduction, C.CORE_NUMBERS*C.CORE_OPERATIONS)
	for i, kernel := range array(inC, len(reductions)) {
		number, operation := i/C.CORE_OPERATIONS, i%C.CORE_OPERATIONS
		if kernel != nil || number < len(numbers) && operation < len(builtins) {
			reductions[i] = osc.Reduction{
				Kernel:  kernelOf(&C.struct_core_operator{operation: C.int(operation), number: C.int(number), kernel: kernel}),
				Element: packedSizes[number], AddsIntegers: operation == C.CORE_SUM && number <= C.CORE_UINT64,
			}
		}
	}
	return reductions
}

func windowOperator(a *C.struct_core_access) osc.Operator {
	switch a.operation {
	case C.CORE_REPLACE:
		return osc.Replace
	case C.CORE_NO_OP:
		return osc.NoOp
	}
	return osc.FirstReduction + osc.Operator(a.number*C.CORE_OPERATIONS+a.operation)
}

// core_win_access begins an operation. If r is set, it stands for the local completion.
//
//export core_win_access
func core_win_access(a *C.struct_core_access, r *C.struct_core_request) C.int {
	at := osc.Place{Target: int(a.rank), Offset: int(a.target.address), Element: int(a.element)}
	if a.target._type == 0 {
		at.Shape = datatype.Block(int(a.target.bytes), 1)
	} else {
		at.Shape = copies(a.target._type, a.target.count)
	}
	enter()
	defer leave()
	w := windowOf(a.win)
	at.Offset -= w.base
	if err := w.access(a, &at); err != nil || r == nil {
		a.flushed = C.bool(err == nil && w.IsSettled(at.Target) && w.IsLocked(at.Target))
		return code(err)
	}
	if h, pending, err := w.Watch(at.Target); pending {
		engine.Hurry()
		track(r, h, nil)
	} else {
		store(r, p2p.Status{}, err)
	}
	return C.CORE_OK
}

func (w window) access(a *C.struct_core_access, at *osc.Place) error {
	moved := func(b *C.struct_core_buffer) datatype.Buffer { return buffer(b).Part(0, int(min(a.bytes, b.bytes))) }
	switch a.action {
	case C.CORE_PUT:
		return w.PutAt(moved(&a.origin), at)
	case C.CORE_GET:
		return w.GetAt(moved(&a.result), at)
	case C.CORE_ACCUMULATE:
		return w.AccumulateAt(moved(&a.origin), at, windowOperator(a))
	case C.CORE_FETCH_AND_OP:
		return w.FetchAndOpAt(moved(&a.origin), moved(&a.result), at, windowOperator(a))
	}
	return w.CompareAndSwap(moved(&a.origin), moved(&a.compare), moved(&a.result), at.Target, at.Offset)
}
