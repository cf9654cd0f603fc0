package value

import (
	"encoding/binary"
	"math"
	"reflect"

	"github.com/cespare/xxhash/v2"
)

// Digest is the same in every process for equal values that Encode accepts, as their encodings are not: gob numbers
// types as it meets them, and writes a map in any order. It passes over types that encode themselves.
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
	case isLeaf(v.Type()):
		return sum
	}
	return digestParts(v, sum)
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
