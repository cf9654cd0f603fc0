package datatype

import (
	"reflect"
	"sync"

	"github.com/muster-ft/muster/internal/base/exact"
)

// The kinds of number that Go lacks are numbered on from its own.
const (
	float16Kind = reflect.Complex128 + 1 + iota
	bfloat16Kind
	exactSumKind
	scalarKinds
)

var halves sync.Map // reflect.Type to its kind of number

// DeclareHalves names the types that hold IEEE 754 binary16 and bfloat16 numbers, since to reflection both are
// uint16. The package that has them calls it as it is initialized.
func DeclareHalves[Float16, BFloat16 ~uint16]() {
	halves.Store(reflect.TypeFor[Float16](), float16Kind)
	halves.Store(reflect.TypeFor[BFloat16](), bfloat16Kind)
}

func isScalar(k reflect.Kind) bool { return k >= reflect.Bool && k <= reflect.Complex128 }

// numberOf returns the kind of number that t is, or reflect.Invalid.
func numberOf(t reflect.Type) reflect.Kind {
	if kind, ok := halves.Load(t); ok {
		return kind.(reflect.Kind)
	}
	switch {
	case isScalar(t.Kind()):
		return t.Kind()
	case t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Type == reflect.TypeFor[exact.Sum]():
		// Programs cannot name the field's type, so this is ft.ExactSum or a type declared from it.
		return exactSumKind
	}
	return reflect.Invalid
}

// scalarOf is numberOf, and also sees through arrays.
func scalarOf(t reflect.Type) reflect.Kind {
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	return numberOf(t)
}

// IsGoNumber reports whether the element consists of one of Go's own kinds of number, which Scalar then is.
func (t *Type) IsGoNumber() bool { return isScalar(t.scalar) }

// WholeNumbers rounds bytes down to where a Kernel's operands may be cut.
func (t *Type) WholeNumbers(bytes int) int { return bytes - bytes%t.NumberSize() }

// NumberSize is the size of the element or, in an array, of each of its numbers.
func (t *Type) NumberSize() int {
	number := t.goType
	for number.Kind() == reflect.Array {
		number = number.Elem()
	}
	return int(number.Size())
}
