// Surviving is the tutorial's second program: the first, made to outlive its ranks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

func main() {
	size, steps := flag.Int("size", 1000, "cells"), flag.Int("steps", 1000, "steps")
	flag.Parse()
	if err := run(context.Background(), *size, *steps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, size, steps int) error {
	job, err := ft.Init(ctx)
	if errors.Is(err, ft.ErrJobDone) {
		return nil // a spare that was never needed
	} else if err != nil {
		return err
	}
	defer job.Leave(ctx)

	total, survivors, err := survive(ctx, job.World(), size, steps)
	if err != nil {
		return err
	}
	if survivors.Rank() == 0 {
		fmt.Println("total", total, "on", survivors.Size(), "ranks")
	}
	return job.Close(ctx)
}

func survive(ctx context.Context, world *ft.Comm, size, steps int) (total uint64, survivors *ft.Comm, err error) {
	survivors, err = resilient.Run(ctx, world, resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) (err error) {
		total, err = simulate(ctx, e, size, steps)
		return err
	})
	return total, survivors, err
}

func simulate(ctx context.Context, e *resilient.Epoch, size, steps int) (total uint64, err error) {
	c := e.Comm()
	first, end := c.Rank()*size/c.Size(), (c.Rank()+1)*size/c.Size()
	cells := make([]uint64, end-first)
	state := []resilient.Piece{
		{Name: "cells", Offset: first, Data: ft.Slice(cells)},
		{Name: "total", Data: ft.Value(&total)},
	}
	done, _, err := e.Load(ctx, state...)
	if err != nil {
		return 0, err
	}
	for step := done + 1; step <= steps; step++ {
		sum := stir(cells, first, total)
		if err := c.Allreduce(ctx, ft.Value(&sum), ft.Value(&total), ft.Sum); err != nil {
			return 0, err
		}
		if step%2 == 0 {
			if err := e.Save(ctx, step, state...); err != nil {
				return 0, err
			}
		}
	}
	return total, nil
}

// stir mixes the last step's total into the cells, and returns their new sum.
func stir(cells []uint64, first int, total uint64) (sum uint64) {
	time.Sleep(time.Millisecond) // stands for real work
	for i := range cells {
		cells[i] = (cells[i]*31 + total + uint64(first+i)) % 1_000_003
		sum += cells[i]
	}
	return sum
}
