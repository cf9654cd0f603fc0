package ft_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/muster-ft/muster/ft"
)

// Started by itself, a program is a job of one rank. `muster run -n 4` makes it four.
func Example() {
	run := func(ctx context.Context) error {
		job, err := ft.Init(ctx)
		if err != nil {
			return err
		}
		defer job.Leave(ctx)

		one, ranks := 1, 0
		if err := job.World().Allreduce(ctx, ft.Value(&one), ft.Value(&ranks), ft.Sum); err != nil {
			return err
		}
		fmt.Println("ranks:", ranks)
		return job.Close(ctx)
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: ranks: 1
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A step is repeated without the dead until it has succeeded at every rank.
func ExampleComm_Shrink() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	for c := job.World(); ; {
		own, sum, succeeded := 42, 0, uint64(1)
		if err := c.Allreduce(ctx, ft.Value(&own), ft.Value(&sum), ft.Sum); ft.Recoverable(err) {
			succeeded = 0
			check(c.Revoke())
		} else {
			check(err)
		}
		everywhere, err := c.Agree(ctx, succeeded)
		if !ft.Recoverable(err) {
			check(err)
		}
		if everywhere == 1 {
			fmt.Println("sum:", sum)
			break
		}
		shrunk, err := c.Shrink(ctx)
		check(err)
		check(c.Free())
		c = shrunk
	}
	check(job.Close(ctx))
	// Output: sum: 42
}

// Each rank passes a column of its matrix to the next one round the ring.
func ExampleStrided() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	const rows, columns = 3, 2
	matrix, column := []int{1, 2, 3, 4, 5, 6}, make([]int, rows)
	c := job.World()
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	status, err := c.Sendrecv(ctx, ft.Strided(matrix[1:], rows, 1, columns), next, 0, ft.Slice(column), previous, 0)
	check(err)
	fmt.Println(status.Count, column)
	check(job.Close(ctx))
	// Output: 3 [2 4 6]
}

func ExampleRequest_Done() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	var answer int
	r := job.World().Irecv(ft.Value(&answer), ft.AnySource, 0)
	select {
	case <-r.Done():
	case <-time.After(time.Millisecond):
		r.Cancel()
	}
	_, err = r.Wait(ctx)
	fmt.Println(err)
	check(job.Close(ctx))
	// Output: muster: Irecv at rank 0: operation canceled
}
