//go:build linux

package main

/*
#include "core.h"

static inline void run_kernel(core_kernel *kernel, uintptr_t out, uintptr_t low, uintptr_t high, int64_t bytes)
{
	kernel((char *)out, (char *)low, (char *)high, bytes);
}

static inline void run_callback(core_callback *callback, uintptr_t function, uintptr_t type, uintptr_t in, uintptr_t inout, int64_t bytes)
{
	callback(function, type, (char *)in, (char *)inout, bytes);
}
*/
import "C"

import (
	"runtime"
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/datatype"
)

type (
	float16  uint16
	bfloat16 uint16
)

var builtins = [...]datatype.Op{
	C.CORE_SUM: datatype.Sum, C.CORE_PROD: datatype.Prod, C.CORE_MIN: datatype.Min, C.CORE_MAX: datatype.Max,
	C.CORE_BAND: datatype.BitAnd, C.CORE_BOR: datatype.BitOr, C.CORE_BXOR: datatype.BitXor,
}

func typeOf[T any]() *datatype.Type { return datatype.Slice[T](nil).Type() }

var numbers = func() []*datatype.Type {
	datatype.DeclareHalves[float16, bfloat16]()
	return []*datatype.Type{
		C.CORE_INT8: typeOf[int8](), C.CORE_INT16: typeOf[int16](), C.CORE_INT32: typeOf[int32](), C.CORE_INT64: typeOf[int64](),
		C.CORE_UINT8: typeOf[uint8](), C.CORE_UINT16: typeOf[uint16](), C.CORE_UINT32: typeOf[uint32](), C.CORE_UINT64: typeOf[uint64](),
		C.CORE_FLOAT16: typeOf[float16](), C.CORE_FLOAT32: typeOf[float32](), C.CORE_FLOAT64: typeOf[float64](),
		C.CORE_COMPLEX64: typeOf[complex64](), C.CORE_COMPLEX128: typeOf[complex128](),
	}
}()

// address is for memory that no stack holds, which an operator's is, because it was passed through a function value.
func address(s []byte) C.uintptr_t { return C.uintptr_t(datatype.Address(s)) }

// kernelOf returns the code of a predefined operator, which the front has checked.
func kernelOf(op *C.struct_core_operator) datatype.Kernel {
	inC := op.kernel
	if inC == nil {
		kernel, _ := builtins[op.operation].Kernel(numbers[op.number])
		return kernel
	}
	return func(out, low, high []byte) {
		C.run_kernel(inC, address(out), address(low), address(high), C.int64_t(len(out)))
		runtime.KeepAlive([...][]byte{out, low, high})
	}
}

// predefinedOperators are made on first use, so that later calls allocate nothing.
var predefinedOperators [C.CORE_OPERATIONS * C.CORE_NUMBERS]atomic.Pointer[datatype.Custom]

// operator needs no lock.
func operator(op *C.struct_core_operator) datatype.Operator {
	if op.callback != nil {
		callback, function, datatypeOf := op.callback, op.function, op._type
		return datatype.NewBytesOperator(func(in, inout []byte) {
			C.run_callback(callback, function, datatypeOf, address(in), address(inout), C.int64_t(len(in)))
			runtime.KeepAlive([...][]byte{in, inout})
		}, uintptr(function), int(op.element), bool(op.commutes))
	}
	index := int(op.operation*C.CORE_NUMBERS + op.number)
	known := &predefinedOperators[index]
	if known.Load() == nil {
		code := index + 1
		if op.kernel == nil { // ranks in Go have it too
			code = builtins[op.operation].CodeOn(numbers[op.number])
		}
		known.Store(datatype.NewKernelOperator(kernelOf(op), int(op.element), code).Custom)
	}
	return datatype.Operator{Custom: known.Load()}
}

// core_reduce_local applies a predefined operator. It takes no lock.
//
//export core_reduce_local
func core_reduce_local(op *C.struct_core_operator, in, inout *C.struct_core_buffer) {
	source, target := buffer(in), buffer(inout)
	kernel, _ := operator(op).Reduction(source)
	low, _ := packed(source)
	high, inPlace := packed(target)
	if kernel(high, low, high); !inPlace {
		target.Unpack(high, 0)
	}
}

// packed returns a buffer's data in one piece, and whether that is the buffer's own memory.
func packed(b datatype.Buffer) (data []byte, own bool) {
	if data, own = b.Contiguous(); !own {
		data = make([]byte, b.Size())
		b.Pack(data, 0)
	}
	return data, own
}
