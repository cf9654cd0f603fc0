// Heat computes how heat spreads through a plate, and finishes as long as one rank survives.
//
//	muster run -n 4 --kill 2@1s ./examples/heat
//
// Each rank relaxes a band of rows by Jacobi iteration. Now and then the bands are gathered into a
// checkpoint that every rank keeps. After a death the survivors divide the last checkpoint among
// themselves and go on, so the checksum depends on neither the number of ranks nor who died.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/muster-ft/muster/ft"
)

var (
	width    = flag.Int("width", 768, "columns in the grid")
	height   = flag.Int("height", 480, "rows in the grid")
	steps    = flag.Int("steps", 16000, "Jacobi steps")
	interval = flag.Int("checkpoint", 1000, "steps between checkpoints")
	out      = flag.String("out", "heat.png", "`file` for the picture")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("heat: ")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if *width < 3 || *height < 3 || *steps < 0 || *interval < 1 {
		log.Fatal("need -width and -height of at least 3, -steps of at least 0 and -checkpoint of at least 1")
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	defer job.Leave(ctx)

	err = solve(ctx, job.World(), os.Stdout)
	if err == nil {
		return job.Close(ctx)
	}
	if !errors.Is(err, ft.ErrFenced) {
		// If this rank merely left, the next would take over and meet the same error.
		_ = job.Abort(ctx, err)
	}
	return err
}

func solve(ctx context.Context, world *ft.Comm, output io.Writer) error {
	t := &team{world: world, comm: world}
	// A failed gather may spoil its destination, so it never writes to the checkpoint.
	checkpoint, next := newPlate(*width, *height), newPlate(*width, *height)
	for done := 0; done < *steps; {
		stretch := min(*interval, *steps-done)
		err := t.together(ctx, func(c *ft.Comm) error {
			return advance(ctx, c, checkpoint, next, stretch)
		})
		if err != nil {
			return err
		}
		checkpoint, next = next, checkpoint
		done += stretch
		t.logf("step %d of %d on %d ranks", done, *steps, t.comm.Size())
	}

	if err := t.byLeader(ctx, func() error { return writePicture(*out, checkpoint) }); err != nil {
		return err
	}
	checksum := checkpoint.checksum()
	return t.byLeader(ctx, func() error {
		_, err := fmt.Fprintf(output, "checksum %x\n", checksum)
		return err
	})
}
