package ft_test

import (
	"context"
	"fmt"

	"github.com/muster-ft/muster/ft"
)

// Only the first and the last rank take part in making their communicator.
func ExampleComm_Create() {
	inJob(func(ctx context.Context, job *ft.Job, world *ft.Comm) {
		all, self := world.Group(), job.Self()
		first, err := all.Pick(0)
		check(err)
		last, err := all.Pick(all.Size() - 1)
		check(err)
		ends := first.Union(last)
		if ends.Intersection(self.Group()).Size() > 0 {
			c, err := world.Create(ctx, ends, 0)
			check(err)
			fmt.Println("in:", c.Group().RanksIn(all), "out:", all.Difference(ends).RanksIn(all))
			check(c.Free())
		}
		check(self.Free())
	})
	// Output: in: [0] out: []
}

func ExampleComm_Idup() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		future := world.Idup()
		fmt.Println("other work")
		private, err := future.Wait(ctx)
		check(err)
		check(private.Free())
	})
	// Output: other work
}

// The even ranks and the odd ones are two groups, which ranks 0 and 1 lead.
func ExampleComm_Connect() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		if world.Size() < 2 {
			fmt.Println("two groups need two ranks")
			return
		}
		side := world.Rank() % 2
		half, err := world.Split(ctx, side, 0)
		check(err)
		inter, err := half.Connect(ctx, 0, world, 1-side, 0)
		check(err)
		first, size := inter.Remote()
		fmt.Println("the other group has", size, "ranks from", first)
		oddsLast, err := inter.Merge(ctx, side == 1)
		check(err)
		fmt.Println("merged, this is rank", oddsLast.Rank())
	})
	// Output: two groups need two ranks
}
