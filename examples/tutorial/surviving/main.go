// Surviving is the tutorial's second program: the first, made to outlive its ranks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

func main() {
	size, steps := flag.Int("size", 1000, "cells"), flag.Int("steps", 1000, "steps")
	flag.Parse()
	switch err := run(context.Background(), *size, *steps); {
	case errors.Is(err, resilient.ErrAllRetired):
		log.Print(err)
		os.Exit(143) // the work is unfinished
	case errors.Is(err, resilient.ErrRetired), errors.Is(err, ft.ErrJobDone): // the job does without this process
	case err != nil:
		log.Fatal(err)
	}
}

func run(ctx context.Context, size, steps int) error {
	warned, _ := signal.NotifyContext(ctx, syscall.SIGTERM)
	job, err := ft.Init(ctx, ft.WithDismissal(warned.Done()))
	if err != nil {
		return err
	}
	defer job.Leave(ctx)

	cfg := resilient.Config{Retire: warned.Done(), MaxRanks: job.InitialSize()}
	total, survivors, err := survive(ctx, job.World(), cfg, size, steps)
	if err != nil {
		return err
	}
	if survivors.Rank() == 0 {
		fmt.Println("total", total, "on", survivors.Size(), "ranks")
	}
	return job.Close(ctx)
}

func survive(ctx context.Context, world *ft.Comm, cfg resilient.Config, size, steps int) (total uint64, survivors *ft.Comm, err error) {
	survivors, err = resilient.Run(ctx, world, cfg, func(ctx context.Context, e *resilient.Epoch) (err error) {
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
		resilient.Block("cells", []int{size}, []int{first}, []int{len(cells)}, ft.Slice(cells)),
		{Name: "total", Data: ft.Value(&total)},
	}
	done, _, err := e.Load(ctx, state...)
	if err != nil {
		return 0, err
	} else if done > steps {
		return 0, fmt.Errorf("the checkpoint is of step %d, past the last", done)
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
