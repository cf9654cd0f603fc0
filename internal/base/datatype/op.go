package datatype

import (
	"reflect"

	"github.com/muster-ft/muster/internal/base/fault"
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

// CodeOn is the code of a NewKernelOperator that does what op does to the numbers of t. It is above 1<<16.
func (op Op) CodeOn(t *Type) int {
	kind := t.scalar
	switch kind { // C has no other names for these
	case reflect.Int:
		kind = reflect.Int64
	case reflect.Uint, reflect.Uintptr:
		kind = reflect.Uint64
	default:
	}
	return int(op)<<16 | int(kind)
}

// Kernel sets out[i] to low[i] op high[i]. out may be either operand.
type Kernel func(out, low, high []byte)

// Kernel returns the code that applies op to elements of type t. Arrays are reduced number by number.
func (op Op) Kernel(t *Type) (Kernel, error) {
	if op == Overwrite {
		return func(out, _, high []byte) { Copy(out, high) }, nil
	}
	if kernel := kernels[t.scalar][op]; kernel != nil {
		return kernel, nil
	}
	return nil, fault.Invalid("%v cannot reduce elements of type %v", op, t)
}
