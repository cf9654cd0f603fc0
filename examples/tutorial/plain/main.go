// Plain is the tutorial's first program. One death ends it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/muster-ft/muster/ft"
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
	if err != nil {
		return err
	}
	defer job.Leave(ctx)

	total, err := simulate(ctx, job.World(), size, steps)
	if err != nil {
		return err
	}
	if job.World().Rank() == 0 {
		fmt.Println("total", total)
	}
	return job.Close(ctx)
}

func simulate(ctx context.Context, c *ft.Comm, size, steps int) (total uint64, err error) {
	first, end := c.Rank()*size/c.Size(), (c.Rank()+1)*size/c.Size()
	cells := make([]uint64, end-first)
	for range steps {
		sum := stir(cells, first, total)
		if err := c.Allreduce(ctx, ft.Value(&sum), ft.Value(&total), ft.Sum); err != nil {
			return 0, err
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
