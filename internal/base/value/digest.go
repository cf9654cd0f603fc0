package value

import (
	"cmp"
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"math"
	"reflect"

	"github.com/cespare/xxhash/v2"
)

// Digest is the same in every process for equal values that Encode accepts, as their encodings are not: gob numbers
// types as it meets them, and writes a map in any order. It passes over types that encode themselves,
// unless they hold only numbers.
func Digest[T any](v *T) uint64 { return digest(reflect.ValueOf(v), 0) }

// Mix adds a word to a digest.
func Mix(sum, word uint64) uint64 {
	var b [16]byte
	binary.LittleEndian.PutUint64(b[:], sum)
	binary.LittleEndian.PutUint64(b[8:], word)
	return xxhash.Sum64(b[:])
}

func digest(v reflect.Value, sum uint64) uint64 {
	switch {
	case !v.IsValid():
		return sum
	case v.CanInt():
		return Mix(sum, uint64(v.Int()))
	case v.CanUint():
		return Mix(sum, v.Uint())
	case v.CanFloat():
		return Mix(sum, math.Float64bits(v.Float()))
	case v.CanComplex():
		return Mix(Mix(sum, math.Float64bits(real(v.Complex()))), math.Float64bits(imag(v.Complex())))
	case v.Kind() == reflect.String:
		return Mix(sum, xxhash.Sum64String(v.String()))
	case v.Kind() == reflect.Bool && v.Bool():
		return Mix(sum, 1)
	case v.Kind() == reflect.Bool:
		return Mix(sum, 0)
	case v.Kind() == reflect.Pointer || !isLeaf(v.Type()):
		return digestParts(v, sum)
	case onlyNumbers(v.Type()):
		return digestNumbers(reloaded(v), sum)
	}
	return sum
}

// onlyNumbers looks at all fields, exported or not.
func onlyNumbers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return onlyNumbers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !onlyNumbers(field.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}

// reloaded returns what a value that encodes itself comes back as, or the zero Value if it does not. Neither its
// encoding nor the fields that it leaves out need be the same in every process.
func reloaded(v reflect.Value) reflect.Value {
	defer func() { _ = recover() }() // Decode will report it
	back := reflect.New(v.Type())
	switch from := addressable(v).Addr().Interface().(type) {
	case gob.GobEncoder:
		encoded, err := from.GobEncode()
		must(cmp.Or(err, back.Interface().(gob.GobDecoder).GobDecode(encoded)))
	case encoding.BinaryMarshaler:
		encoded, err := from.MarshalBinary()
		must(cmp.Or(err, back.Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(encoded)))
	}
	return back.Elem()
}

func digestNumbers(v reflect.Value, sum uint64) uint64 {
	switch v.Kind() {
	case reflect.Array:
		for i := range v.Len() {
			sum = digestNumbers(v.Index(i), sum)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			sum = digestNumbers(v.Field(i), sum)
		}
	default:
		sum = digest(v, sum)
	}
	return sum
}

func digestParts(v reflect.Value, sum uint64) uint64 {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return digest(v.Elem(), sum)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				sum = digest(value, sum)
			}
		}
		return sum
	case reflect.Map:
		var entries uint64
		for key, value := range v.Seq2() {
			entries += digest(value, digest(key, 0))
		}
		return Mix(sum, entries)
	}
	for i := range v.Len() {
		sum = digest(v.Index(i), sum)
	}
	return Mix(sum, uint64(v.Len()))
}
