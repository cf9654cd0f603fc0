// Package datatype describes user memory: element types, layouts and reductions.
package datatype

import (
	"reflect"
	"sync"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Type describes an element. There is one Type for each Go type, so pointers compare.
type Type struct {
	name, portable string
	size           int
	// scalar is the kind of number that the element consists of, or reflect.Invalid for a struct.
	scalar reflect.Kind
	goType reflect.Type
	err    error
}

func (t *Type) String() string { return t.name }

// Scalar identifies the kind of number that the element consists of, alike in every process.
func (t *Type) Scalar() int { return int(t.scalar) }

var (
	types       sync.Map // reflect.Type to *Type
	byteType    = lookUp(reflect.TypeFor[byte]())
	intType     = lookUp(reflect.TypeFor[int]())
	int32Type   = lookUp(reflect.TypeFor[int32]())
	int64Type   = lookUp(reflect.TypeFor[int64]())
	uint64Type  = lookUp(reflect.TypeFor[uint64]())
	float32Type = lookUp(reflect.TypeFor[float32]())
	float64Type = lookUp(reflect.TypeFor[float64]())
)

// typeOf spares the commonest types the table look-up.
func typeOf[T any]() *Type {
	switch any((*T)(nil)).(type) {
	case *byte:
		return byteType
	case *float64:
		return float64Type
	case *int:
		return intType
	case *int64:
		return int64Type
	case *uint64:
		return uint64Type
	case *int32:
		return int32Type
	case *float32:
		return float32Type
	}
	return lookUp(reflect.TypeFor[T]())
}

// maxElement is the largest element whose size fits an envelope.
const maxElement = 1<<31 - 1

func lookUp(t reflect.Type) *Type {
	if known, ok := types.Load(t); ok {
		return known.(*Type)
	}
	described := &Type{name: t.String(), size: int(t.Size()), scalar: scalarOf(t), goType: t}
	switch pointer := findPointer(t); {
	case pointer != nil:
		described.err = fault.Invalid("element type %v holds a %v; only numbers, and arrays and structs of them, can be sent", t, pointer.Kind())
	case t.Size() > maxElement:
		described.err = fault.Invalid("element type %v is 2 GiB or larger", t)
	default:
		described.portable = portableName(t)
	}
	known, _ := types.LoadOrStore(t, described)
	return known.(*Type)
}

// findPointer returns the first part of t that refers to other memory, or nil.
func findPointer(t reflect.Type) reflect.Type {
	switch {
	case isScalar(t.Kind()):
		return nil
	case t.Kind() == reflect.Array:
		return findPointer(t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if pointer := findPointer(field.Type); pointer != nil {
				return pointer
			}
		}
		return nil
	}
	return t
}

// Size is in bytes.
func (t *Type) Size() int { return t.size }

// Empty reports an element that takes no memory.
func (t *Type) Empty() bool { return t.size == 0 }
