package datatype

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// reduces checks each operator on two elements, with the output in either operand. An operator
// that has no result must be refused.
func reduces[T comparable](t *testing.T, low, high T, results map[Op]T) {
	t.Helper()
	for _, op := range []Op{0, Sum, Prod, Min, Max, BitAnd, BitOr, BitXor} {
		want, defined := results[op]
		kernel, err := op.Kernel(Value(&low).Type())
		if (err == nil) != defined || err != nil && !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%v of %T: error %v", op, low, err)
			continue
		}
		for out := 0; defined && out < 2; out++ {
			operands := [2][]T{{low, low}, {high, high}}
			kernel(Slice(operands[out]).Extent(), Slice(operands[0]).Extent(), Slice(operands[1]).Extent())
			if !slices.Equal(operands[out], []T{want, want}) {
				t.Errorf("%v of %T %v and %v is %v, want %v", op, low, low, high, operands[out], want)
			}
		}
	}
}

func reducesSigned[T ~int | ~int8 | ~int16 | ~int32 | ~int64](t *testing.T) {
	reduces(t, -6, 3, map[Op]T{Sum: -3, Prod: -18, Min: -6, Max: 3, BitAnd: 2, BitOr: -5, BitXor: -7})
}

func reducesUnsigned[T uint | uint8 | uint16 | uint32 | uint64 | uintptr](t *testing.T) {
	top := ^T(0)
	reduces(t, top, 2, map[Op]T{Sum: 1, Prod: top - 1, Min: 2, Max: top, BitAnd: 2, BitOr: top, BitXor: top - 2})
}

func reducesReal[T float32 | float64](t *testing.T) {
	reduces(t, 1.5, -4, map[Op]T{Sum: -2.5, Prod: -6, Min: -4, Max: 1.5})
}

func reducesComplex[T complex64 | complex128](t *testing.T) {
	reduces(t, 1+2i, 3i, map[Op]T{Sum: 1 + 5i, Prod: -6 + 3i})
}

func TestKernelsOfEveryNumber(t *testing.T) {
	for _, check := range []func(*testing.T){
		reducesSigned[int], reducesSigned[int8], reducesSigned[int16], reducesSigned[int32], reducesSigned[int64], reducesSigned[time.Duration],
		reducesUnsigned[uint], reducesUnsigned[uint8], reducesUnsigned[uint16], reducesUnsigned[uint32], reducesUnsigned[uint64],
		reducesUnsigned[uintptr], reducesReal[float32], reducesReal[float64], reducesComplex[complex64], reducesComplex[complex128],
	} {
		check(t)
	}
	reduces(t, [2]float32{1, 5}, [2]float32{3, 2}, map[Op][2]float32{Sum: {4, 7}, Prod: {3, 10}, Min: {1, 2}, Max: {3, 5}})
	// These are 1.5 and -4.
	reduces(t, 0x3e00, 0xc400, map[Op]float16{Sum: 0xc100, Prod: 0xc600, Min: 0xc400, Max: 0x3e00})
	reduces(t, 0x3fc0, 0xc080, map[Op]bfloat16{Sum: 0xc020, Prod: 0xc0c0, Min: 0xc080, Max: 0x3fc0})
	exactly := func(terms ...float64) (s exactSum) {
		s.Add(terms, nil)
		return s
	}
	reduces(t, exactly(1e100), exactly(-1), map[Op]exactSum{Sum: exactly(1e100, -1)})
	reduces(t, struct{ s exactSum }{}, struct{ s exactSum }{}, nil)
	reduces(t, true, false, nil)
	reduces(t, struct{ x int }{1}, struct{ x int }{2}, nil)
}
