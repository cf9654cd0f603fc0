package value

import (
	"encoding"
	"encoding/gob"
	"reflect"
)

// reference identifies a pointer, a map or a slice.
type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

// cyclic reports whether what gob would encode of v leads back to itself. gob follows such a value
// until the stack overflows, which no recover can catch. path holds the references that lead to v.
func cyclic(v reflect.Value, path map[reference]bool) bool {
	if !v.IsValid() || isLeaf(v.Type()) {
		return false
	}
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice {
		here := reference{typ: v.Type(), address: v.Pointer()}
		if kind == reflect.Slice {
			here.length = v.Len()
		}
		if path[here] {
			return true
		}
		path[here] = true
		defer delete(path, here)
	}
	return partsCyclic(v, path)
}

func partsCyclic(v reflect.Value, path map[reference]bool) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return cyclic(v.Elem(), path)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && cyclic(value, path) {
				return true
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			if cyclic(key, path) || cyclic(value, path) {
				return true
			}
		}
	default:
		if element := v.Type().Elem(); isLeaf(element) || isPlain(element) {
			return false
		}
		for i := range v.Len() {
			if cyclic(v.Index(i), path) {
				return true
			}
		}
	}
	return false
}

// isLeaf reports a type that gob does not look into.
func isLeaf(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Interface:
		return false
	case reflect.Pointer, reflect.Struct, reflect.Map, reflect.Slice, reflect.Array:
		return encodesItself(t)
	default:
		return true
	}
}

func encodesItself(t reflect.Type) bool {
	return implements[gob.GobEncoder](t) || implements[encoding.BinaryMarshaler](t)
}

func decodesItself(t reflect.Type) bool {
	return implements[gob.GobDecoder](t) || implements[encoding.BinaryUnmarshaler](t)
}

func implements[I any](t reflect.Type) bool {
	if t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[I]())
}
