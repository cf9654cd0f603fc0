package resilient_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// After a death the body starts again, divides the array among the ranks that are left, and resumes
// from the last checkpoint.
func ExampleRun() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	const length, steps = 4, 3
	var part []int
	_, err = resilient.Run(ctx, job.World(), resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
		rank, size := e.Comm().Rank(), e.Comm().Size()
		from, to := length*rank/size, length*(rank+1)/size
		part = make([]int, to-from)
		piece := resilient.Piece{Name: "sums", Offset: from, Data: ft.Slice(part)}
		done, _, err := e.Load(ctx, piece)
		for ; err == nil && done < steps; done++ {
			for i := range part {
				part[i] += from + i
			}
			err = e.Save(ctx, done+1, piece)
		}
		return err
	})
	check(err)
	fmt.Println(part)
	check(job.Close(ctx))
	// Output: [0 3 6 9]
}

func ExampleMap() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	lengths, err := resilient.Map(ctx, job.World(), []string{"no", "rank", "is", "indispensable"},
		func(_ context.Context, word string) (int, error) { return len(word), nil })
	check(err)
	fmt.Println(lengths)
	check(job.Close(ctx))
	// Output: [2 4 2 13]
}
