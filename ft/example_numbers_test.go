package ft_test

import (
	"context"
	"fmt"

	"github.com/muster-ft/muster/ft"
)

// The total has the same bits however the terms are divided among the ranks. A plain sum of these is 0.
func ExampleExactSum() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		terms := []float64{1e100, 0.25, 0.5, -1e100}
		first, end := len(terms)*world.Rank()/world.Size(), len(terms)*(world.Rank()+1)/world.Size()
		var s ft.ExactSum
		s.Add(terms[first:end]...)
		check(world.Allreduce(ctx, ft.Value(&s), ft.Value(&s), ft.Sum))
		fmt.Println(s.Float64())
	})
	// Output: 0.75
}

// One reduction serves both of a solver's inner products.
func ExampleExactSum_Dot() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		r, z := []float64{3, 4}, []float64{1, 0.5}
		var sums [2]ft.ExactSum
		sums[0].Dot(r, r)
		sums[1].Dot(r, z)
		check(world.Allreduce(ctx, ft.Value(&sums), ft.Value(&sums), ft.Sum))
		fmt.Println(sums[0].Float64(), sums[1].Float64())
	})
	// Output: 25 5
}

// What Float64 would round away is kept.
func ExampleExactSum_MarshalBinary() {
	var s, restored ft.ExactSum
	s.Add(1e100, 1)
	data, err := s.MarshalBinary()
	check(err)
	check(restored.UnmarshalBinary(data))
	restored.Add(-1e100)
	fmt.Println(restored.Float64())
	// Output: 1
}

func ExampleFloat16() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		peak := ft.ToFloat16(0.1)
		check(world.Allreduce(ctx, ft.Value(&peak), ft.Value(&peak), ft.Max))
		fmt.Println(peak, 2*peak.Float32(), ft.ToFloat16(1e5))
	})
	// Output: 0.099975586 0.19995117 +Inf
}

// The float64 is just above a tie, and its nearest float32 is the tie itself.
func ExampleToBFloat16() {
	x := 257.000001
	fmt.Println(ft.ToBFloat16(x), ft.ToBFloat16(float32(x)).Float32())
	// Output: 258 256
}

// Gradients are summed at half their size.
func ExampleFromFloat32s() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		gradient := []float32{0.5, -3.14159, 1000.1}
		packed := make([]ft.BFloat16, len(gradient))
		ft.FromFloat32s(packed, gradient)
		check(world.Allreduce(ctx, ft.Slice(packed), ft.Slice(packed), ft.Sum))
		ft.ToFloat32s(gradient, packed)
		fmt.Println(gradient)
	})
	// Output: [0.5 -3.140625 1000]
}
