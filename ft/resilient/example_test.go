package resilient_test

import (
	"context"
	"fmt"
	"log"
	"os"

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

// Each job takes one more step, from where the last one stopped.
func ExampleConfig_dir() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "checkpoints")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	for range 3 {
		job, err := ft.Init(ctx)
		check(err)
		_, err = resilient.Run(ctx, job.World(), resilient.Config{Dir: dir}, func(ctx context.Context, e *resilient.Epoch) error {
			cells, log := make([]int, 4), []string{}
			pieces := []resilient.Piece{
				resilient.Block("cells", []int{2, 2}, []int{0, 0}, []int{2, 2}, ft.Slice(cells)),
				resilient.Value("log", &log),
			}
			step, _, err := e.Load(ctx, pieces...)
			if err != nil {
				return err
			}
			cells[step], log = 1, append(log, "ran")
			fmt.Println(cells, log)
			return e.Save(ctx, step+1, pieces...)
		})
		check(err)
		check(job.Close(ctx))
	}
	// Output:
	// [1 0 0 0] [ran]
	// [1 1 0 0] [ran ran]
	// [1 1 1 0] [ran ran ran]
}
