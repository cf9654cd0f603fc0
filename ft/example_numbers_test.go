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
