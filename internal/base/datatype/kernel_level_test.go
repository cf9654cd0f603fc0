package datatype

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

var numberBytes = map[reflect.Kind]int{
	reflect.Int8: 1, reflect.Int16: 2, reflect.Int32: 4, reflect.Int64: 8, reflect.Int: 8,
	reflect.Uint8: 1, reflect.Uint16: 2, reflect.Uint32: 4, reflect.Uint64: 8, reflect.Uint: 8, reflect.Uintptr: 8,
	reflect.Float32: 4, reflect.Float64: 8, reflect.Complex64: 8, reflect.Complex128: 16,
	float16Kind: 2, bfloat16Kind: 2,
}

var levelNames = [...]string{portable: "portable", avx2: "AVX2", avx512: "AVX-512"}

// eachKernel visits every kernel of every level that this CPU has.
func eachKernel(visit func(name string, kind reflect.Kind, kernel, reference Kernel, grain int)) {
	references := kernelsAt(portable)
	for l := range bestLevel() + 1 {
		sets := kernelsAt(l)
		for kind, set := range sets[:exactSumKind] { // which has one kernel for all levels
			for op, kernel := range set {
				if kernel != nil {
					name := fmt.Sprintf("%s/%v/%v", levelNames[l], cmp.Or(portableNumbers[kind], reflect.Kind(kind).String()), Op(op))
					visit(name, reflect.Kind(kind), kernel, references[kind][op], numberBytes[reflect.Kind(kind)])
				}
			}
		}
	}
}

// specialValues lists awkward numbers of a kind, or parts of complex ones, each with either sign bit.
func specialValues(kind reflect.Kind, grain int) [][]byte {
	var bits []uint64
	switch kind {
	case reflect.Float32, reflect.Complex64:
		grain, bits = 4, []uint64{0, 1, 0x007fffff, 0x3f800000, 0x7f7fffff, 0x7f800000, 0x7f800001, 0x7fa00002, 0x7fc00000, 0x7fc00004}
	case reflect.Float64, reflect.Complex128:
		grain, bits = 8, []uint64{0, 1, 1<<52 - 1, 0x3ff << 52, 0x7ff<<52 - 1, 0x7ff << 52, 0x7ff<<52 | 1, 0x7ff4<<48 | 2, 0x7ff8 << 48, 0x7ff8<<48 | 4}
	case float16Kind:
		bits = []uint64{0, 1, 0x03ff, 0x1000, 0x3800, 0x3c00, 0x3c01, 0x7bff, 0x7c00, 0x7c01, 0x7d02, 0x7e00, 0x7fff}
	case bfloat16Kind:
		bits = []uint64{0, 1, 0x007f, 0x3b80, 0x3f00, 0x3f80, 0x3f81, 0x7f7f, 0x7f80, 0x7f81, 0x7fa2, 0x7fc0, 0x7fff}
	default:
		bits = []uint64{0, 1, 2, 1<<(4*grain) - 1, 1 << (4 * grain), 1<<(8*grain-1) - 1}
	}
	var values [][]byte
	for _, b := range bits {
		for sign := range uint64(2) {
			values = append(values, binary.LittleEndian.AppendUint64(nil, b|sign<<(8*grain-1))[:grain])
		}
	}
	return values
}

func TestLevelsAgreeOnEveryPairOfSpecialValues(t *testing.T) {
	eachKernel(func(name string, kind reflect.Kind, kernel, reference Kernel, grain int) {
		values := specialValues(kind, grain)
		for _, a := range values {
			for _, b := range values {
				const size = 64 + 32 + 16 // a vector of each width, and a tail
				low, high := bytes.Repeat(a, size/len(a)), bytes.Repeat(b, size/len(b))
				got, want := make([]byte, size), make([]byte, size)
				kernel(got, low, high)
				reference(want, low, high)
				if !bytes.Equal(got, want) {
					t.Fatalf("%s of %x and %x:\n got %x\nwant %x", name, a, b, got, want)
				}
			}
		}
	})
}

func TestLevelsAgreeAtEveryLengthAndAlignment(t *testing.T) {
	seed := rand.Uint64()
	t.Logf("seed %d, levels up to %s", seed, levelNames[bestLevel()])
	random := rand.New(rand.NewPCG(seed, 0))
	const longest, margin = 4*64 + 48, 64
	eachKernel(func(name string, kind reflect.Kind, kernel, reference Kernel, grain int) {
		values := specialValues(kind, grain)
		var pool []byte
		for len(pool) < 8*longest {
			value := values[random.IntN(len(values))]
			if random.IntN(2) == 0 {
				value = binary.LittleEndian.AppendUint64(nil, random.Uint64())[:len(value)]
			}
			pool = append(pool, value...)
		}
		for size := 0; size <= longest; size += grain {
			for out := range 3 { // into low, into high, and apart
				// The operands lie in one arena, so that a stray store anywhere shows.
				got := bytes.Repeat([]byte{0xa5}, 3*(size+2*margin))
				var at [3]int
				for i := range at {
					at[i] = i*(size+2*margin) + random.IntN(margin)
					copy(got[at[i]:][:size], pool[grain*random.IntN(4*longest/grain):])
				}
				want, result := slices.Clone(got), make([]byte, size)
				reference(result, slices.Clone(got[at[0]:][:size]), slices.Clone(got[at[1]:][:size]))
				copy(want[at[out]:], result)
				kernel(got[at[out]:][:size], got[at[0]:][:size], got[at[1]:][:size])
				if !bytes.Equal(got, want) {
					t.Fatalf("%s of %d bytes at %v into operand %d:\n got %x\nwant %x", name, size, at, out, got, want)
				}
			}
		}
	})
}

// The bits are spelt out, so that a CPU with no vector kernels is held to them too.
func TestNaNsAndZerosHaveFixedBits(t *testing.T) {
	type bits struct {
		single uint32
		double uint64
	}
	var (
		zero, minusZero = bits{}, bits{1 << 31, 1 << 63}
		inf, minusInf   = bits{0x7f8 << 20, 0x7ff << 52}, bits{0xff8 << 20, 0xfff << 52}
		quiet, invalid  = bits{0xffc<<20 | 2, 0xfff8<<48 | 2}, bits{0xffc << 20, 0xfff8 << 48}
		loud, quietened = bits{0x7f8<<20 | 5, 0x7ff<<52 | 5}, bits{0x7fc<<20 | 5, 0x7ff8<<48 | 5}
	)
	check := func(op Op, low, high, want bits) {
		t.Helper()
		var got bits
		kernels[reflect.Float32][op](Value(&got.single).Extent(), Value(&low.single).Extent(), Value(&high.single).Extent())
		kernels[reflect.Float64][op](Value(&got.double).Extent(), Value(&low.double).Extent(), Value(&high.double).Extent())
		if got != want {
			t.Errorf("%v of %x and %x is %x, want %x", op, low, high, got, want)
		}
	}
	for _, op := range []Op{Sum, Prod, Min, Max} {
		check(op, quiet, loud, quiet)
		check(op, loud, quiet, quietened)
		check(op, inf, loud, quietened)
		check(op, quiet, minusInf, quiet)
	}
	check(Sum, inf, minusInf, invalid)
	check(Prod, zero, inf, invalid)
	check(Sum, minusZero, minusZero, minusZero)
	check(Min, zero, minusZero, minusZero)
	check(Min, minusZero, zero, minusZero)
	check(Max, zero, minusZero, zero)
	check(Max, minusZero, zero, zero)
}

func TestComplexProductIsNotFused(t *testing.T) {
	x := 1 + math.Ldexp(1, -30) // its square is inexact, so a fused x*x - x*x is not zero
	z := complex(x, x)
	kernels[reflect.Complex128][Prod](Value(&z).Extent(), Value(&z).Extent(), Value(&z).Extent())
	if real(z) != 0 {
		t.Errorf("the square is %v, want no real part", z)
	}
}

func BenchmarkKernels(b *testing.B) {
	const size = 32 << 10
	out, low, high := make([]byte, size), make([]byte, size), make([]byte, size)
	eachKernel(func(name string, _ reflect.Kind, kernel, _ Kernel, _ int) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				kernel(out, low, high)
			}
		})
	})
}
