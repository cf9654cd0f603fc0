package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
)

var exactSumBenchmark = Benchmark{
	Name: "exactsum", Summary: "ExactSum's Add and Dot beside plain loops, on the data that suits them least", Ranks: 1, solo: true,
	title:   "Exact Sum",
	columns: []string{"Size", "Loop (ns/term)", "Add (ns/term)", "Add/Loop", "Dot loop (ns/term)", "Dot (ns/term)", "Dot/Loop"},
	sizes:   SizeRange{8000, 8000 << 10}, elementBytes: 8,
	small: repeats{3, 31}, large: repeats{3, 31}, measure: measureExactSum,
}

// distributions give terms of one magnitude, normal ones, and ones of nearly every exponent.
var distributions = []func(*rand.Rand) float64{
	func(r *rand.Rand) float64 { return 1 + r.Float64() },
	(*rand.Rand).NormFloat64,
	func(r *rand.Rand) float64 { return math.Ldexp(r.NormFloat64(), r.IntN(1900)-950) },
}

// termsPerSample makes a sample much longer than a reading of the clock, and much shorter than a time slice.
const termsPerSample = 1 << 17

// measureExactSum runs at rank 0. For each of Add and Dot it reports the distribution with the greatest ratio.
func measureExactSum(ctx context.Context, t trial) ([]float64, error) {
	add, dot := make([]float64, 3), make([]float64, 3)
	if x, y := make([]float64, t.bytes/8), make([]float64, t.bytes/8); t.comm.Rank() == 0 && len(x) > 0 {
		random := rand.New(rand.NewPCG(1, 2))
		for _, draw := range distributions {
			for i := range x {
				x[i], y[i] = draw(random), 1+random.Float64()
			}
			for _, c := range []struct {
				worst []float64
				plain func() float64
				exact func(*ft.ExactSum)
			}{
				{add, func() float64 { return plainSum(x) }, func(s *ft.ExactSum) { s.Add(x...) }},
				{dot, func() float64 { return plainDot(x, y) }, func(s *ft.ExactSum) { s.Dot(x, y) }},
			} {
				times, err := compareSums(ctx, t, c.plain, c.exact)
				if err != nil {
					return nil, err
				}
				if times[2] > c.worst[2] {
					copy(c.worst, times)
				}
			}
		}
	}
	return slices.Concat(add, dot), t.comm.Barrier(ctx)
}

// compareSums times both ways in turn. It returns their medians in nanoseconds a term, and the ratio of those.
func compareSums(ctx context.Context, t trial, plain func() float64, exact func(*ft.ExactSum)) ([]float64, error) {
	calls := max(1, termsPerSample*8/t.bytes)
	var plainTimes, exactTimes []time.Duration
	for i := -t.warmup; i < t.timed && ctx.Err() == nil; i++ {
		var s ft.ExactSum
		total, start := 0.0, time.Now()
		for range calls {
			total += plain()
		}
		between := time.Now()
		for range calls {
			exact(&s)
		}
		if i >= 0 {
			plainTimes, exactTimes = append(plainTimes, between.Sub(start)), append(exactTimes, time.Since(between))
		}
		if ratio := s.Float64() / total; !(math.Abs(ratio-1) < 1e-6) {
			return nil, fmt.Errorf("the exact sum is %v, and the plain one %v", s.Float64(), total)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	terms, loop, exactly := float64(calls*t.bytes/8), float64(medianTime(plainTimes)), float64(medianTime(exactTimes))
	return []float64{loop / terms, exactly / terms, exactly / loop}, nil
}

// The plain loops are not inlined, so that nothing of their callers' takes the accumulator out of its register.

//go:noinline
func plainSum(terms []float64) (s float64) {
	for _, x := range terms {
		s += x
	}
	return s
}

//go:noinline
func plainDot(x, y []float64) (s float64) {
	y = y[:len(x)]
	for i := range x {
		s += x[i] * y[i]
	}
	return s
}
