// Sum adds up the numbers from 1 to 100,000, and gets the right answer though a rank dies.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

func main() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	// Run calls sum at every rank. After a death it calls sum again, at the survivors.
	if _, err := resilient.Run(ctx, job.World(), resilient.Config{}, sum); err != nil {
		log.Fatal(err)
	}
	if err := job.Close(ctx); err != nil {
		log.Fatal(err)
	}
}

func sum(ctx context.Context, e *resilient.Epoch) error {
	c, total := e.Comm(), 0
	state := resilient.Piece{Name: "total", Data: ft.Value(&total)}
	done, _, err := e.Load(ctx, state) // resume from the last Save, if there was one
	if err != nil {
		return err
	}
	for step := done; step < 100; step++ {
		time.Sleep(10 * time.Millisecond) // stands for real work
		mine, all := 0, 0
		for n := 1 + c.Rank(); n <= 1000; n += c.Size() { // this rank's share of the step
			mine += 1000*step + n
		}
		if err := c.Allreduce(ctx, ft.Value(&mine), ft.Value(&all), ft.Sum); err != nil {
			return err // if a rank has died, Run takes it from here
		}
		total += all
		if err := e.Save(ctx, step+1, state); err != nil {
			return err
		}
	}
	if c.Rank() == 0 {
		fmt.Println("total", total, "on", c.Size(), "ranks")
	}
	return nil
}
