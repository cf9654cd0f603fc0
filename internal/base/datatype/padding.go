package datatype

import "reflect"

// ClearPadding zeroes the bytes of packed elements that belong to no field, so that equal values have equal bytes.
func (t *Type) ClearPadding(packed []byte) {
	if t.scalar != reflect.Invalid || len(packed) == 0 {
		return
	}
	padding := appendPadding(nil, t.goType, 0)
	for ; len(padding) > 0 && len(packed) > 0; packed = packed[t.size:] {
		for _, at := range padding {
			packed[at] = 0
		}
	}
}

// appendPadding lists the offsets of the padding in a value that begins at start.
func appendPadding(padding []int, t reflect.Type, start int) []int {
	switch t.Kind() {
	case reflect.Array:
		one := appendPadding(nil, t.Elem(), start)
		for i := 0; len(one) > 0 && i < t.Len(); i++ {
			for _, at := range one {
				padding = append(padding, at+i*int(t.Elem().Size()))
			}
		}
	case reflect.Struct:
		next := start
		skipTo := func(offset uintptr) {
			for ; next < start+int(offset); next++ {
				padding = append(padding, next)
			}
		}
		for field := range t.Fields() {
			skipTo(field.Offset)
			padding, next = appendPadding(padding, field.Type, next), next+int(field.Type.Size())
		}
		skipTo(t.Size())
	}
	return padding
}
