package exact

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// units is the oracle's view of a finite number.
func units(x float64) *big.Int {
	f := big.NewFloat(x)
	n, _ := f.SetMantExp(f, 1074).Int(nil)
	return n
}

var modulus = new(big.Int).Lsh(big.NewInt(1), 64*words)

// holding lays out so many units as the stored format says.
func holding(n *big.Int) (s Sum) {
	if min(n.BitLen(), new(big.Int).Not(n).BitLen()) >= 64*words {
		return Sum{Infinities: map[int]uint64{1: 1, -1: 2}[n.Sign()]}
	}
	for i, b := range new(big.Int).Mod(n, modulus).FillBytes(make([]byte, 8*words)) {
		s.Words[words-1-i/8] = s.Words[words-1-i/8]<<8 | uint64(b)
	}
	return s
}

func rounded(n *big.Int) float64 {
	f := new(big.Float).SetInt(n)
	x, _ := f.SetMantExp(f, -1074).Float64()
	return x
}

// expected returns the sum of any terms, and its value.
func expected(terms []float64) (Sum, float64) {
	total, special := new(big.Int), 0.0
	for _, x := range terms {
		if math.IsInf(x, 0) || math.IsNaN(x) {
			special += x
		} else {
			total.Add(total, units(x))
		}
	}
	switch {
	case special > 0:
		return Sum{Infinities: 1}, special
	case special < 0:
		return Sum{Infinities: 2}, special
	case special != 0:
		return Sum{Infinities: 3}, math.Float64frombits(0x7ff8 << 48)
	}
	return holding(total), rounded(total)
}

type fataler interface{ Fatalf(string, ...any) }

// checkEveryWay adds terms, or products, by each path that this CPU has.
func checkEveryWay(t fataler, x, y []float64) {
	terms := slices.Clone(x)
	for i := range y {
		terms[i] *= y[i]
	}
	want, value := expected(terms)
	for name, add := range map[string]func(*Sum){
		"Add":           func(s *Sum) { s.Add(x, y) },
		"one by one":    func(s *Sum) { s.addEach(x, y) },
		"portable bins": func(s *Sum) { s.addMany(x, y, portable) },
		"AVX2 bins":     func(s *Sum) { s.addMany(x, y, min(best, avx2)) },
		"the best bins": func(s *Sum) { s.addMany(x, y, best) },
	} {
		var s Sum
		add(&s)
		if got := s.Float64(); s != want || math.Float64bits(got) != math.Float64bits(value) {
			t.Fatalf("%s of %d terms gives %x, want %x:\n got %x\nwant %x", name, len(x), got, value, s, want)
		}
	}
}

var specials = []float64{
	math.Inf(1), math.Inf(-1), math.NaN(), math.Float64frombits(0xfff0_0000_0000_0001),
	0, math.Copysign(0, -1), math.MaxFloat64, -math.MaxFloat64, 0x1p-1074, -0x1p-1074, 0x1p-1022,
}

// drawTerms draws n terms from a range of exponents. Some have few bits, and some cancel others.
func drawTerms(t *rapid.T, n int) []float64 {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	least := rapid.SampledFrom([]uint64{0, 1, 30, 500, 1000, 1023, 2040}).Draw(t, "least exponent")
	spread := rapid.Uint64Range(1, 2047-least).Draw(t, "exponents")
	terms := make([]float64, n)
	for i := range terms {
		fraction := []uint64{random.Uint64(), math.MaxUint64, 0}[random.IntN(3)] >> 12
		terms[i] = math.Float64frombits(random.Uint64()&signBit | (least+random.Uint64N(spread))<<52 | fraction)
		if random.IntN(4) == 0 {
			terms[i] = -terms[random.IntN(i+1)]
		}
	}
	for _, x := range rapid.SliceOfN(rapid.SampledFrom(specials), 0, min(n, 2)).Draw(t, "specials") {
		terms[random.IntN(n)] = x
	}
	return terms
}

var lengths = rapid.OneOf(rapid.IntRange(0, 2*fewTerms), rapid.IntRange(binCapacity-9, binCapacity+9), rapid.IntRange(0, 3*binCapacity))

func TestSumsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkEveryWay(t, drawTerms(t, lengths.Draw(t, "length")), nil) })
}

func TestProductsAreRoundedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := lengths.Draw(t, "length")
		checkEveryWay(t, drawTerms(t, n), drawTerms(t, n))
	})
}

func TestBytesDependOnNoOrderOrDivision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terms := drawTerms(t, rapid.IntRange(0, 400).Draw(t, "length"))
		want, _ := expected(terms)
		var total Sum
		for part := range slices.Chunk(rapid.Permutation(terms).Draw(t, "order"), rapid.IntRange(1, 200).Draw(t, "part")) {
			var s Sum
			switch s.Add(part, nil); rapid.IntRange(0, 2).Draw(t, "way") {
			case 0:
				total.Add(part, nil)
			case 1:
				total.SetSum(&total, &s)
			default:
				total.SetSum(&s, &total)
			}
		}
		if total != want {
			t.Fatalf("\n got %x\nwant %x", total, want)
		}
	})
}

func TestFullBinsDoNotOverflow(t *testing.T) {
	for _, position := range []uint64{31, 32, 63, 2015, 2045} {
		for _, sign := range []uint64{0, signBit} {
			checkEveryWay(t, slices.Repeat([]float64{math.Float64frombits(sign | ((position+2)<<52 - 1))}, 2*binCapacity+1), nil)
		}
	}
}

func TestASpecialValueIsSeenInEveryPlace(t *testing.T) {
	for _, x := range specials {
		for at := range 2*vectorTerms + 1 {
			terms := slices.Repeat([]float64{1}, 2*vectorTerms+1)
			terms[at] = x
			checkEveryWay(t, terms, nil)
			checkEveryWay(t, make([]float64, len(terms)), terms)
		}
	}
}

func TestTiesAtEveryPosition(t *testing.T) {
	for exponent := -1021; exponent <= 1023; exponent++ {
		half := math.Ldexp(1, exponent-53)
		even, last := math.Ldexp(1, exponent), math.Ldexp(2-0x1p-52, exponent)
		for _, terms := range [][]float64{
			{even, half}, {last, half}, {-even, -half}, {-last, -half},
			{even, half, 0x1p-1074}, {even, half, half * 0x1p-11}, {last, half, -0x1p-1074}, {-even, -half, -0x1p-1074},
		} {
			var s Sum
			s.Add(terms, nil)
			if _, want := expected(terms); s.Float64() != want {
				t.Fatalf("%x add up to %x, want %x", terms, s.Float64(), want)
			}
		}
	}
}

// Stored and received sums may hold anything, such as the greatest value that fits.
func TestAnyBitsAreASum(t *testing.T) {
	word := rapid.OneOf(rapid.Uint64(), rapid.SampledFrom([]uint64{0, math.MaxUint64, signBit, signBit - 1}))
	draw := func(t *rapid.T) (Sum, *big.Int) {
		s, n := Sum{Words: [words]uint64(slices.Repeat([]uint64{word.Draw(t, "most words")}, words))}, new(big.Int)
		s.Words[rapid.IntRange(0, words-1).Draw(t, "place")], s.Words[words-1] = word.Draw(t, "one word"), word.Draw(t, "top")
		n.SetInt64(int64(s.Words[words-1]))
		for _, w := range slices.Backward(s.Words[:words-1]) {
			n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(w))
		}
		return s, n
	}
	rapid.Check(t, func(t *rapid.T) {
		a, m := draw(t)
		b, n := draw(t)
		if got, want := a.Float64(), rounded(m); got != want {
			t.Fatalf("%x is %x, want %x", a, got, want)
		}
		sum := Sum{Infinities: 1}
		if sum.SetSum(&a, &b); sum != holding(n.Add(m, n)) {
			t.Fatalf("%x and %x add up to %x", a, b, sum)
		}
		b.Infinities = rapid.Uint64Min(3).Draw(t, "infinities")
		if sum.SetSum(&a, &b); !math.IsNaN(b.Float64()) || sum != (Sum{Infinities: 3}) {
			t.Fatalf("%x is %v, and makes a sum %x", b, b.Float64(), sum)
		}
		x := rapid.Float64().Draw(t, "term")
		if a.addTerm(x); a != holding(m.Add(m, units(x))) {
			t.Fatalf("with the term it is %x", a)
		}
	})
}

func TestWhatOutgrowsTheWordsIsInfinite(t *testing.T) {
	for _, sign := range []float64{1, -1} {
		var doubled Sum
		doubled.addTerm(sign)
		for range 3000 {
			doubled.SetSum(&doubled, &doubled)
		}
		edge := new(big.Int).Rsh(modulus, 1)
		stepped := holding(edge.Sub(edge, big.NewInt(1)).Mul(edge, big.NewInt(int64(sign))))
		stepped.addTerm(sign)
		if want, _ := expected([]float64{sign * math.Inf(1)}); doubled != want || stepped != want {
			t.Errorf("got %x and %x, want %x", doubled, stepped, want)
		}
	}
}

func TestGoroutinesShareASum(t *testing.T) {
	const goroutines, rounds = 4, 20000
	var s Sum
	var group sync.WaitGroup
	ones := slices.Repeat([]float64{1}, fewTerms)
	for range goroutines {
		group.Go(func() {
			for range rounds {
				s.Add(ones, nil)
				s.Add([]float64{-fewTerms, 1}, nil)
				if x := s.Float64(); x < 1 || x > goroutines*(rounds+fewTerms) {
					t.Errorf("the sum was seen as %v", x)
					return
				}
			}
		})
	}
	if group.Wait(); s.Float64() != goroutines*rounds {
		t.Errorf("the sum is %v, want %d", s.Float64(), goroutines*rounds)
	}
}
