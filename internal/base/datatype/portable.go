package datatype

import (
	"fmt"
	"reflect"
	"strings"
)

// Portable returns the type's name in stored checkpoints, or "" for a type that cannot be sent. Programs in other
// languages read it, so it has no Go names, and it never changes:
//
//	type   = number | array | struct
//	number = "i8" | "i16" | "i32" | "i64" | "u8" | "u16" | "u32" | "u64" | "bool" |
//	         "f16" | "bf16" | "f32" | "f64" | "c64" | "c128" | "exactsum"
//	array  = "[" length "]" type
//	struct = "{" [ field { "," field } ] ";" size "}"
//	field  = offset ":" type
//
// Lengths, offsets and sizes are decimal, the last two in bytes, and there are no spaces. Fields are in order of
// offset, without those that take no memory. So struct{ n int32; x [3]float64 } is "{0:i32,8:[3]f64;32}". A named
// type is its underlying one, and int, uint and uintptr go by their size.
//
// Numbers are little-endian. A bool is one byte, 0 or 1. f16, f32 and f64 are IEEE 754's binary formats, and bf16
// is the upper half of an f32. c64 and c128 are two f32 or f64, the real part first.
//
// An exactsum is 35 u64, or 280 bytes. The first 34 are one integer in two's complement, least significant word
// first, which counts units of 2^-1074. The last is 0 if that is the value, 1 for +Inf, 2 for -Inf, and anything
// else for NaN. Writers use 3 for NaN, and zero the integer of a sum that is not finite, so that equal sums have
// equal bytes. Readers accept any bits.
func (t *Type) Portable() string { return t.portable }

var portableNumbers = [scalarKinds]string{
	reflect.Bool: "bool", reflect.Float32: "f32", reflect.Float64: "f64", reflect.Complex64: "c64", reflect.Complex128: "c128",
	float16Kind: "f16", bfloat16Kind: "bf16", exactSumKind: "exactsum",
}

// portableName is for a type that holds no pointers.
func portableName(t reflect.Type) string {
	switch number := numberOf(t); {
	case number >= reflect.Int && number <= reflect.Int64:
		return fmt.Sprintf("i%d", t.Bits())
	case number >= reflect.Uint && number <= reflect.Uintptr:
		return fmt.Sprintf("u%d", t.Bits())
	case number != reflect.Invalid:
		return portableNumbers[number]
	case t.Kind() == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), portableName(t.Elem()))
	}
	var fields []string
	for field := range t.Fields() {
		if field.Type.Size() > 0 {
			fields = append(fields, fmt.Sprintf("%d:%s", field.Offset, portableName(field.Type)))
		}
	}
	return fmt.Sprintf("{%s;%d}", strings.Join(fields, ","), t.Size())
}
