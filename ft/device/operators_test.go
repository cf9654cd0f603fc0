package device_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var operators = []struct {
	public ft.Op
	code   datatype.Op
}{
	{ft.Sum, datatype.Sum}, {ft.Prod, datatype.Prod}, {ft.Min, datatype.Min}, {ft.Max, datatype.Max},
	{ft.BitAnd, datatype.BitAnd}, {ft.BitOr, datatype.BitOr}, {ft.BitXor, datatype.BitXor},
}

// withNegatives returns floats with these bits, and each again with its sign set.
func withNegatives[T float32 | float64, B uint32 | uint64](bits ...B) []T {
	for _, b := range bits {
		bits = append(bits, b|^(^B(0)>>1))
	}
	return datatype.Cast[T](bytesOf(bits))
}

// Zero, the least and greatest denormals, the least normal, a half, one, one and a bit, the greatest, infinity, two
// quiet NaNs and a signaling one.
var (
	singles = withNegatives[float32, uint32](0, 1, 1<<23-1, 1<<23, 0x3f000000, 0x3f800000, 0x3f800001, 0x7f7fffff,
		0x7f800000, 0x7fc00000, 0x7fc12345, 0x7f800abc)
	doubles = withNegatives[float64, uint64](0, 1, 1<<52-1, 1<<52, 0x3fe<<52, 0x3ff<<52, 0x3ff<<52|1, 0x7ff<<52-1,
		0x7ff<<52, 0x7ff8<<48, 0x7ff8<<48|0x12345, 0x7ff<<52|0xabc)
)

func complexes[T complex64 | complex128, F float32 | float64](parts []F) []T {
	var pairs []F
	for i, re := range parts {
		pairs = append(pairs, re, parts[5], parts[5], re, re, parts[len(parts)-1-i])
	}
	return datatype.Cast[T](bytesOf(pairs))
}

func halves[H ft.Float16 | ft.BFloat16]() []H {
	rounded := make([]H, len(singles))
	ft.FromFloat32s(rounded, singles)
	return rounded
}

func exactSums() []ft.ExactSum {
	sums := make([]ft.ExactSum, len(doubles))
	for i, x := range doubles {
		sums[i].Add(x)
	}
	return sums
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | uintptr
}

func integers[T integer]() []T {
	top := T(1) << (8*len(bytesOf([]T{0})) - 1)
	return []T{0, 1, 2, top - 1, top, top + 1, ^T(1), ^T(0)}
}

// everyOperator has two ranks reduce each pair of special numbers, and random bits around them.
func everyOperator[T any](r *rank, special []T) {
	element, n := datatype.Slice(special).Type(), len(special)
	width := len(bytesOf(special[:1]))
	for _, size := range []int{37, max(resident/width, 2*n*n) + 3} {
		data := datatype.Cast[T](message(1+r.me, size*width))
		for i := range min(n*n, size) {
			// Each rank may reduce a part, so the pairs are at both ends.
			data[i] = special[[]int{i / n, i % n}[r.me]]
			data[size-1-i] = data[i]
		}
		want, out, in := make([]T, size), lay(r, onDevice, data, 1), lay(r, onDevice, data, 1)
		for _, op := range operators {
			if _, err := op.code.Kernel(element); err != nil {
				continue
			}
			what, before := fmt.Sprintf("%v of %d %v", op.code, size, element), r.gate.count().reductions
			r.check(what, r.World.Allreduce(r.Ctx, ft.Slice(data), ft.Slice(want), op.public))
			r.check(what, r.World.Allreduce(r.Ctx, out.buffer(), in.buffer(), op.public))
			in.verify(what, want)
			reducer, ok := r.gate.driver.(accel.Reducer)
			if ok && size*width >= resident && reducer.Reduces(op.code, reflect.Kind(element.Scalar())) &&
				r.gate.count().reductions == before {
				r.Fatalf("%s: the device reduced nothing", what)
			}
		}
		in.free()
		out.finish("what was sent", data)
	}
}

func TestEveryOperatorAndTypeGivesTheHostsBits(t *testing.T) {
	run(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		everyOperator(r, singles)
		everyOperator(r, doubles)
		everyOperator(r, complexes[complex64](singles))
		everyOperator(r, complexes[complex128](doubles))
		everyOperator(r, datatype.Cast[[3]float32](bytesOf(singles)))
		everyOperator(r, halves[ft.Float16]())
		everyOperator(r, halves[ft.BFloat16]())
		everyOperator(r, exactSums())
		everyOperator(r, integers[int]())
		everyOperator(r, integers[int8]())
		everyOperator(r, integers[int16]())
		everyOperator(r, integers[int32]())
		everyOperator(r, integers[int64]())
		everyOperator(r, integers[uint]())
		everyOperator(r, integers[uint8]())
		everyOperator(r, integers[uint16]())
		everyOperator(r, integers[uint32]())
		everyOperator(r, integers[uint64]())
		everyOperator(r, integers[uintptr]())
	})
}
