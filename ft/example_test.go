package ft_test

import (
	"context"
	"fmt"
	"log"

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

// inJob runs body between Init and Close.
func inJob(body func(ctx context.Context, job *ft.Job, world *ft.Comm)) {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)
	body(ctx, job, job.World())
	check(job.Close(ctx))
}

// neighbours returns the ranks on either side in a ring.
func neighbours(c *ft.Comm) (previous, next int) {
	return (c.Rank() + c.Size() - 1) % c.Size(), (c.Rank() + 1) % c.Size()
}
