package datatype

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// A halfCase describes a format to the oracle, which shares no code with the conversions.
type halfCase struct {
	kind           reflect.Kind
	fraction, bias int
	widen          func(uint16) float32
	narrow         func(float32) uint16
}

func eachHalf(t *testing.T, test func(*testing.T, halfCase)) {
	for _, c := range []halfCase{{float16Kind, 10, 15, WidenFloat16, NarrowFloat16}, {bfloat16Kind, 7, 127, WidenBFloat16, NarrowBFloat16}} {
		t.Run(portableNumbers[c.kind], func(t *testing.T) { test(t, c) })
	}
}

func (c halfCase) infinity() uint16 { return 0x7fff >> c.fraction << c.fraction }

// magnitude takes infinity for the next power of two, as rounding does.
func (c halfCase) magnitude(h uint16) float64 {
	exponent, fraction := int(h&0x7fff>>c.fraction), float64(h%(1<<c.fraction))/float64(int(1)<<c.fraction)
	if exponent == 0 {
		return math.Ldexp(fraction, 1-c.bias)
	}
	return math.Ldexp(1+fraction, exponent-c.bias)
}

func everyHalf() []uint16 {
	all := make([]uint16, 1<<16)
	for i := range all {
		all[i] = uint16(i)
	}
	return all
}

func TestEveryHalfWidensExactly(t *testing.T) {
	eachHalf(t, func(t *testing.T, c halfCase) {
		for _, vectors := range []bool{false, convertsVectors} {
			wide := make([]float32, 1<<16)
			halfFormat{c.kind, vectors}.widen(wide, everyHalf())
			for _, h := range everyHalf() {
				want := math.Float32bits(float32(c.magnitude(h)))
				if h&0x7fff >= c.infinity() {
					want = 0x7f800000 | uint32(h%(1<<c.fraction))<<(23-c.fraction)
				}
				if h&0x7fff > c.infinity() && c.kind == float16Kind {
					want |= 0x400000
				}
				if want |= uint32(h>>15) << 31; math.Float32bits(wide[h]) != want {
					t.Fatalf("%#x widens to %#x, want %#x (vectors: %v)", h, math.Float32bits(wide[h]), want, vectors)
				}
			}
		}
	})
}

func TestNarrowingAtEveryTie(t *testing.T) {
	eachHalf(t, func(t *testing.T, c halfCase) {
		var singles []float32
		var wanted []uint16
		expect := func(single float32, double float64, want uint16) {
			singles, wanted = append(singles, single, -single), append(wanted, want, want|0x8000)
			if up, down := c.narrow(RoundToOdd(double)), c.narrow(RoundToOdd(-double)); up != want || down != want|0x8000 {
				t.Fatalf("the float64s ±%x narrow to %#x and %#x, want %#x", double, up, down, want)
			}
		}
		expect(math.SmallestNonzeroFloat32, math.SmallestNonzeroFloat64, 0)
		expect(math.MaxFloat32, math.MaxFloat64, c.infinity())
		expect(float32(math.Inf(1)), math.Inf(1), c.infinity())
		for h := range c.infinity() {
			tie := (c.magnitude(h) + c.magnitude(h+1)) / 2
			expect(float32(c.magnitude(h)), c.magnitude(h), h)
			expect(math.Nextafter32(float32(tie), 0), math.Nextafter(tie, 0), h)
			expect(float32(tie), tie, h+h%2)
			expect(math.Nextafter32(float32(tie), math.MaxFloat32), math.Nextafter(tie, math.MaxFloat64), h+1)
		}
		quiet := c.infinity() | 1<<(c.fraction-1)
		for nan, want := range map[uint32]uint16{0x7f800001: quiet, 0xffc00000: quiet | 0x8000, 0x7fbfffff: 0x7fff, 0xffffffff: 0xffff} {
			singles, wanted = slices.Insert(singles, 0, math.Float32frombits(nan)), slices.Insert(wanted, 0, want)
		}
		if got := c.narrow(RoundToOdd(math.NaN())); got != quiet {
			t.Errorf("a float64 NaN narrows to %#x, want %#x", got, quiet)
		}
		for _, vectors := range []bool{false, convertsVectors} {
			got := make([]uint16, len(singles))
			halfFormat{c.kind, vectors}.narrow(got, singles)
			for i, want := range wanted {
				if got[i] != want {
					t.Fatalf("%#x narrows to %#x, want %#x (vectors: %v)", math.Float32bits(singles[i]), got[i], want, vectors)
				}
			}
		}
	})
}

// A float64 holds the product of two halves, and their sum with so many bits that it can be rounded again.
func TestKernelsGiveTheNearestHalf(t *testing.T) {
	arithmetic := map[Op]func(a, b float64) float64{
		Sum: func(a, b float64) float64 { return a + b }, Prod: func(a, b float64) float64 { return a * b }, Min: math.Min, Max: math.Max,
	}
	eachHalf(t, func(t *testing.T, c halfCase) {
		low, high := everyHalf(), everyHalf()
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(high), reflect.Swapper(high))
		for op, apply := range arithmetic {
			want, got := make([]uint16, len(low)), make([]uint16, len(low))
			kernelsAt(portable)[c.kind][op](Slice(want).Extent(), Slice(low).Extent(), Slice(high).Extent())
			for i := range want {
				a, b := float64(c.widen(low[i])), float64(c.widen(high[i]))
				result := apply(a, b)
				if isNaN := a != a || b != b || result != result; isNaN != (want[i]&0x7fff > c.infinity()) || !isNaN && want[i] != c.narrow(RoundToOdd(result)) {
					t.Fatalf("%v of %v and %v is %#x", op, a, b, want[i])
				}
			}
			for l := range bestLevel() + 1 {
				if kernelsAt(l)[c.kind][op](Slice(got).Extent(), Slice(low).Extent(), Slice(high).Extent()); !slices.Equal(got, want) {
					t.Errorf("%v differs with %s", op, levelNames[l])
				}
			}
		}
	})
}

func convertsAsCopyDoes[H float16 | bfloat16](t *testing.T, narrow func(float32) uint16) {
	for _, n := range []int{0, 1, 7, 8, 9, 31, longestCall/4 + 11} {
		singles, halves, back := make([]float32, n+1), make([]H, n+1), make([]float32, n+1)
		for i := range singles {
			singles[i] = float32(1 + i%251)
		}
		if Narrow(halves, singles[:n]) != n || Narrow(halves[:n], singles) != n || halves[n] != 0 {
			t.Fatalf("narrowing %d numbers has the wrong length", n)
		}
		halves[n] = 1
		if Widen(back, halves[:n]) != n || Widen(back[:n], halves) != n || back[n] != 0 {
			t.Fatalf("widening %d numbers has the wrong length", n)
		}
		for i, x := range singles[:n] {
			if halves[i] != H(narrow(x)) || back[i] != x {
				t.Fatalf("number %d of %d went from %v to %#x and %v", i, n, x, halves[i], back[i])
			}
		}
	}
}

func TestSlicesConvertAsCopyDoes(t *testing.T) {
	convertsAsCopyDoes[float16](t, NarrowFloat16)
	convertsAsCopyDoes[bfloat16](t, NarrowBFloat16)
}

func TestHalfKernelsAllocateNothing(t *testing.T) {
	eachHalf(t, func(t *testing.T, c halfCase) {
		nans := slices.Repeat([]byte{0xff}, 2*vectorBytes-2)
		if n := testing.AllocsPerRun(10, func() { kernels[c.kind][Sum](nans, nans, nans) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}
