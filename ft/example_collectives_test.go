package ft_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/ft"
)

func ExampleComm_Allgather() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		own, all := 100+world.Rank(), make([]int, world.Size())
		check(world.Allgather(ctx, ft.Value(&own), ft.Slice(all)))
		fmt.Println(all)
	})
	// Output: [100]
}

// This reduction does the work of MPI_MAXLOC, in place.
func ExampleNewOp() {
	type located struct {
		Value float64
		Rank  int
	}
	greatest := ft.NewOp(func(in, inout []located) {
		for i := range in {
			if in[i].Value >= inout[i].Value {
				inout[i] = in[i]
			}
		}
	}, false)
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		peak := located{Value: 2.5, Rank: world.Rank()}
		check(world.Allreduce(ctx, ft.Value(&peak), ft.Value(&peak), greatest))
		fmt.Printf("%+v\n", peak)
	})
	// Output: {Value:2.5 Rank:0}
}

// Only the root gets the result.
func ExampleComm_Reduce() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		own, result := world.Rank()+6, 0
		var results []int
		for _, op := range []ft.Op{ft.Sum, ft.Prod, ft.Min, ft.Max, ft.BitAnd, ft.BitOr, ft.BitXor} {
			check(world.Reduce(ctx, ft.Value(&own), ft.Value(&result), op, 0))
			results = append(results, result)
		}
		fmt.Println(results)
	})
	// Output: [6 6 6 6 6 6 6]
}

// Each rank finds where its records belong in a file that all write.
func ExampleComm_Scan() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		records, first, end := 10+world.Rank(), 0, 0
		check(world.Exscan(ctx, ft.Value(&records), ft.Value(&first), ft.Sum))
		check(world.Scan(ctx, ft.Value(&records), ft.Value(&end), ft.Sum))
		fmt.Println("from", first, "to", end)
	})
	// Output: from 0 to 10
}

// All ranks add to a histogram, and each keeps two bins of the total.
func ExampleComm_ReduceScatter() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		histogram, bins := slices.Repeat([]int{3, 4}, world.Size()), make([]int, 2)
		check(world.ReduceScatter(ctx, ft.Slice(histogram), ft.Slice(bins), slices.Repeat([]int{2}, world.Size()), ft.Sum))
		fmt.Println(bins)
	})
	// Output: [3 4]
}

// The root deals out one number to each rank, and collects their squares.
func ExampleComm_Scatter() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		numbers, own := slices.Repeat([]int{7}, world.Size()), 0
		check(world.Scatter(ctx, ft.Slice(numbers), ft.Value(&own), 0))
		own *= own
		check(world.Gather(ctx, ft.Value(&own), ft.Slice(numbers), 0))
		fmt.Println(numbers)
	})
	// Output: [49]
}

// With counts, the parts need not be equal. Each rank reverses its part of a text.
func ExampleComm_Scatterv() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		text, counts := []byte("stressed"), make([]int, world.Size())
		for i := range text {
			counts[i%len(counts)]++
		}
		part := make([]byte, counts[world.Rank()])
		check(world.Scatterv(ctx, ft.Slice(text), counts, ft.Slice(part), 0))
		slices.Reverse(part)
		check(world.Gatherv(ctx, ft.Slice(part), ft.Slice(text), counts, 0))
		fmt.Println("at the root:", string(text))
		check(world.Allgatherv(ctx, ft.Slice(part), ft.Slice(text), counts))
		fmt.Println("everywhere:", string(text))
	})
	// Output:
	// at the root: desserts
	// everywhere: desserts
}

// The ranks first tell each other how much is coming, and then send it.
func ExampleComm_Alltoallv() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		var keys []int
		sendCounts, recvCounts := make([]int, world.Size()), make([]int, world.Size())
		for owner := range sendCounts {
			for key := owner; key < 3; key += world.Size() {
				keys = append(keys, key)
				sendCounts[owner]++
			}
		}
		check(world.Alltoall(ctx, ft.Slice(sendCounts), ft.Slice(recvCounts)))
		total := 0
		for _, count := range recvCounts {
			total += count
		}
		owned := make([]int, total)
		check(world.Alltoallv(ctx, ft.Slice(keys), sendCounts, ft.Slice(owned), recvCounts))
		fmt.Println(owned)
	})
	// Output: [0 1 2]
}

// Each rank gets a column from every other, and sends it back as it came.
func ExampleComm_Alltoallw() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const rows = 3
		n := world.Size()
		matrix, gathered := make([]int, rows*n), make([]int, rows*n)
		var columns, blocks []ft.Buffer
		for rank := range n {
			columns = append(columns, ft.Strided(matrix[rank:], rows, 1, n))
			blocks = append(blocks, ft.Slice(gathered[rank*rows:][:rows]))
		}
		copy(matrix, []int{1, 2, 3})
		check(world.Alltoallw(ctx, columns, blocks))
		clear(matrix)
		check(ft.WaitAll(ctx, world.Ialltoallw(blocks, columns)))
		fmt.Println(gathered, matrix)
	})
	// Output: [1 2 3] [1 2 3]
}

// Several collectives may be under way. They match in call order, and each needs a result buffer of its own.
func ExampleComm_Iallreduce() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		own, ones := 5, slices.Repeat([]int{1}, world.Size())
		var seed, total, atRoot, through, before, share int
		if world.Rank() == 0 {
			seed = 42
		}
		check(ft.WaitAll(ctx,
			world.Ibcast(ft.Value(&seed), 0),
			world.Iallreduce(ft.Value(&own), ft.Value(&total), ft.Sum),
			world.Ireduce(ft.Value(&own), ft.Value(&atRoot), ft.Sum, 0),
			world.Iscan(ft.Value(&own), ft.Value(&through), ft.Sum),
			world.Iexscan(ft.Value(&own), ft.Value(&before), ft.Sum),
			world.IreduceScatter(ft.Slice(ones), ft.Value(&share), ones, ft.Sum),
			world.Ibarrier(),
		))
		fmt.Println(seed, total, atRoot, through, before, share)
	})
	// Output: 42 5 5 5 0 1
}

// A buffer that is only sent may serve several collectives at once.
func ExampleComm_Igather() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		one, each := ft.Slice([]int{1}), ft.Slice(slices.Repeat([]int{2}, world.Size()))
		counts := slices.Repeat([]int{1}, world.Size())
		var results [][]int
		result := func(n int) ft.Buffer {
			results = append(results, make([]int, n))
			return ft.Slice(results[len(results)-1])
		}
		check(ft.WaitAll(ctx,
			world.Igather(one, result(world.Size()), 0),
			world.Igatherv(one, result(world.Size()), counts, 0),
			world.Iallgather(one, result(world.Size())),
			world.Iallgatherv(one, result(world.Size()), counts),
			world.Iscatter(each, result(1), 0),
			world.Iscatterv(each, counts, result(1), 0),
			world.Ialltoall(each, result(world.Size())),
			world.Ialltoallv(each, counts, result(world.Size()), counts),
		))
		fmt.Println(results)
	})
	// Output: [[1] [1] [1] [1] [2] [2] [2] [2]]
}
