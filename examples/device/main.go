// Device runs a stencil in the memory of an accelerator, and finishes as long as one rank survives.
//
//	muster run -n 4 --kill 2@1s ./examples/device
//	muster run -n 4 --kill 2@1s --spares 1 ./examples/device -driver cuda
//
// Each rank stirs a band of a grid of integers with a kernel. Halos, checkpoints and the final gather all take
// device buffers, and none of them needs the program to wait for its kernel. The checksum depends on neither the
// driver, the number of ranks nor who died. On SIGTERM a rank retires at the next checkpoint, and spares bring the
// job back to its first size.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/resilient"
)

// A driver opens a device and loads the kernel there. The kernel lasts as long as the process.
type driver func(index int) (*device.Device, kernel, error)

var drivers = map[string]driver{"opencl": openOpenCL, "cuda": openCUDA}

// A problem is what the user asked for.
type problem struct {
	steps, interval int
	duration        time.Duration
	output          io.Writer

	grid  *grid
	start time.Time // when step 0 was due
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("device: ")
	p := &problem{output: os.Stdout}
	name := flag.String("driver", "opencl", "opencl or cuda")
	index := flag.Int("device", 0, "which of the driver's devices to use")
	flag.IntVar(&p.steps, "steps", 120, "steps of the stencil")
	flag.IntVar(&p.interval, "checkpoint", 10, "steps between checkpoints")
	flag.DurationVar(&p.duration, "duration", 3*time.Second, "spread the steps over this long, however fast the device is")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	case drivers[*name] == nil:
		log.Fatalf("unknown driver %q: choose opencl or cuda", *name)
	case p.steps < 1 || p.interval < 1:
		log.Fatal("need -steps and -checkpoint of at least 1")
	}
	switch err := p.run(context.Background(), drivers[*name], *index); {
	case errors.Is(err, resilient.ErrAllRetired):
		log.Print(err)
		os.Exit(128 + int(syscall.SIGTERM)) // 0 would say that the work was done
	case errors.Is(err, resilient.ErrRetired), errors.Is(err, ft.ErrJobDone): // the job does without this process
	case err != nil:
		log.Fatal(err)
	}
}

func (p *problem) run(ctx context.Context, open driver, index int) error {
	warned, _ := signal.NotifyContext(ctx, syscall.SIGTERM) // for the life of the process
	// The device comes before the job, so that a spare is ready when it is called.
	d, stir, err := open(index)
	if err != nil {
		return err
	}
	if p.grid, err = newGrid(d, stir); err != nil {
		return err
	}
	job, err := ft.Init(ctx, ft.WithDismissal(warned.Done()))
	if err != nil {
		return err
	}
	defer job.Leave(ctx)
	// There are at most as many copies as ranks. With one at each, any survivor can finish.
	cfg := resilient.Config{Copies: 1 << 30, MaxRanks: job.InitialSize(), Retire: warned.Done()}
	if _, err := resilient.Run(ctx, job.World(), cfg, p.solve); err != nil {
		return err
	}
	if err := job.Close(ctx); err != nil {
		return err
	}
	return d.Close()
}

func (p *problem) solve(ctx context.Context, e *resilient.Epoch) error {
	c := e.Comm()
	b, leader := newBand(c, p.grid), c.Rank() == 0
	done, saved, err := e.Load(ctx, b.piece())
	if err == nil && !saved {
		err = b.seed(ctx)
	} else if done > p.steps {
		err = fmt.Errorf("the checkpoint is of step %d, which is past -steps %d", done, p.steps)
	}
	if err != nil {
		return err
	}
	if leader && len(e.Lost()) > 0 {
		log.Printf("recovered from the loss of ranks %v: %d left, resuming from step %d", e.Lost(), c.Size(), done)
	} else if leader && saved {
		log.Printf("going on from step %d with %d ranks", done, c.Size())
	}

	for done < p.steps {
		if err := b.step(ctx); err != nil {
			return err
		}
		done++
		if p.pace(done); done%p.interval != 0 {
			continue
		}
		if err := e.Save(ctx, done, b.piece()); err != nil {
			return err
		}
		if leader {
			log.Printf("step %d of %d on %d ranks", done, p.steps, c.Size())
		}
	}

	sum, err := b.checksum(ctx)
	if err != nil || !leader {
		return err
	}
	_, err = fmt.Fprintf(p.output, "checksum %016x\n", sum)
	p.output = io.Discard // another rank's death may yet bring this one here again
	return err
}

// pace waits until a step is due. Without it a GPU would finish before there was time to kill a rank.
func (p *problem) pace(step int) {
	due := p.duration / time.Duration(p.steps) * time.Duration(step)
	if p.start.IsZero() {
		p.start = time.Now().Add(-due)
	}
	time.Sleep(time.Until(p.start.Add(due)))
}
