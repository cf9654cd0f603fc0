package datatype

import (
	"reflect"

	"github.com/muster-ft/muster/internal/fault"
)

// Op is a built-in reduction. The zero Op is invalid.
type Op uint8

// The built-in reductions.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	BitAnd
	BitOr
	BitXor
	// Overwrite takes the second operand, whatever its type.
	Overwrite
)

func (op Op) String() string {
	return [...]string{"the zero Op", "Sum", "Prod", "Min", "Max", "BitAnd", "BitOr", "BitXor", "Overwrite"}[op]
}

// Kernel sets out[i] to low[i] op high[i]. out may be either operand.
type Kernel func(out, low, high []byte)

// Kernel returns the code that applies op to elements of type t. Arrays are reduced number by number.
func (op Op) Kernel(t *Type) (Kernel, error) {
	if op == Overwrite {
		return func(out, _, high []byte) { copy(out, high) }, nil
	}
	if kernel := kernels[t.scalar][op]; kernel != nil {
		return kernel, nil
	}
	return nil, fault.Invalid("%v cannot reduce elements of type %v", op, t)
}

type (
	integer interface {
		int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | uintptr
	}
	ordered interface{ integer | float32 | float64 }
	number  interface {
		ordered | complex64 | complex128
	}
	kernelSet [BitXor + 1]Kernel
)

var kernels = [reflect.Complex128 + 1]kernelSet{
	reflect.Int: integerKernels[int](), reflect.Uint: integerKernels[uint](),
	reflect.Int8: integerKernels[int8](), reflect.Uint8: integerKernels[uint8](),
	reflect.Int16: integerKernels[int16](), reflect.Uint16: integerKernels[uint16](),
	reflect.Int32: integerKernels[int32](), reflect.Uint32: integerKernels[uint32](),
	reflect.Int64: integerKernels[int64](), reflect.Uint64: integerKernels[uint64](),
	reflect.Uintptr: integerKernels[uintptr](),
	reflect.Float32: orderedKernels[float32](), reflect.Float64: orderedKernels[float64](),
	reflect.Complex64: numberKernels[complex64](), reflect.Complex128: numberKernels[complex128](),
}

func numberKernels[T number]() kernelSet {
	return kernelSet{Sum: typed(sum[T]), Prod: typed(product[T])}
}

func orderedKernels[T ordered]() kernelSet {
	set := numberKernels[T]()
	set[Min], set[Max] = typed(least[T]), typed(greatest[T])
	return set
}

func integerKernels[T integer]() kernelSet {
	set := orderedKernels[T]()
	set[BitAnd], set[BitOr], set[BitXor] = typed(and[T]), typed(or[T]), typed(xor[T])
	return set
}

func typed[T number](loop func(out, low, high []T)) Kernel {
	return func(out, low, high []byte) { loop(Cast[T](out), Cast[T](low), Cast[T](high)) }
}

// Each operator has a loop of its own, because a call for each element costs more than the arithmetic.

func sum[T number](out, low, high []T) {
	low, high = low[:len(out)], high[:len(out)]
	for i := range out {
		out[i] = low[i] + high[i]
	}
}

func product[T number](out, low, high []T) {
	for i := range out {
		out[i] = low[i] * high[i]
	}
}

func least[T ordered](out, low, high []T) {
	for i := range out {
		out[i] = min(low[i], high[i])
	}
}

func greatest[T ordered](out, low, high []T) {
	for i := range out {
		out[i] = max(low[i], high[i])
	}
}

func and[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] & high[i]
	}
}

func or[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] | high[i]
	}
}

func xor[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] ^ high[i]
	}
}
