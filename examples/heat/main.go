// Heat computes how heat spreads through a plate, and finishes as long as one rank survives.
//
//	muster run -n 4 --kill 2@1s ./examples/heat
//	muster run -n 4 --kill 2@1s --spares 1 ./examples/heat
//	muster run -n 4 --term 2@1s --respawn 1 ./examples/heat
//	muster run -n 4 --checkpoints saved --timeout 1s ./examples/heat; muster run -n 3 --checkpoints saved ./examples/heat
//
// Each rank relaxes a band of rows by Jacobi iteration, and now and then saves it. After a death the
// ranks, with a spare if there is one, divide the last checkpoint among themselves and go on. So the
// checksum depends on neither the number of ranks nor who died.
//
// On SIGTERM a rank retires at the next checkpoint, which costs no step. Spares that come later bring the job
// back to its first size, or up to -max-ranks.
//
// Lines that a program with no fault tolerance would lack are marked "recovery". Retiring, growing and
// resuming an earlier job add elastic.go, and the lines marked "elastic".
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
	"github.com/muster-ft/muster/ft/resilient" // recovery
)

// A problem is what the user asked for.
type problem struct {
	width, height, steps, interval int
	picture                        string
	output                         io.Writer
	elasticity                     // elastic
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("heat: ")
	p := &problem{output: os.Stdout}
	flag.IntVar(&p.width, "width", 768, "columns in the grid")
	flag.IntVar(&p.height, "height", 480, "rows in the grid")
	flag.IntVar(&p.steps, "steps", 16000, "Jacobi steps")
	flag.IntVar(&p.interval, "checkpoint", 1000, "steps between checkpoints")
	flag.StringVar(&p.picture, "out", "heat.png", "`file` for the picture")
	p.prepare() // elastic
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if p.width < 3 || p.height < 3 || p.steps < 0 || p.interval < 1 {
		log.Fatal("need -width and -height of at least 3, -steps of at least 0 and -checkpoint of at least 1")
	}
	ctx := context.Background()
	job, err := ft.Init(ctx, ft.WithDismissal(p.retire))
	if err == nil {
		err = p.run(ctx, job)
	}
	p.exitIfRetired(err) // elastic
	// ErrJobDone ends a spare that was never needed.
	if err != nil && !errors.Is(err, ft.ErrJobDone) {
		log.Fatal(err)
	}
}

func (p *problem) run(ctx context.Context, job *ft.Job) error {
	defer job.Leave(ctx)
	// There are at most as many copies as ranks. With one at each, any survivor can finish.
	cfg := resilient.Config{Copies: 1 << 30}
	p.configure(&cfg, job) // elastic
	if _, err := resilient.Run(ctx, job.World(), cfg, p.solve); err != nil {
		return err
	}
	return job.Close(ctx)
}

func (p *problem) solve(ctx context.Context, e *resilient.Epoch) error {
	c := e.Comm() // recovery
	grid, leader := newPlate(p.width, p.height), c.Rank() == 0
	b := newBand(c, grid)
	done, _, err := e.Load(ctx, resilient.Block("plate", b.shape, b.start, b.size, ft.Slice(b.cells)))
	if err == nil { // elastic
		err = p.resume(e, done, p.steps) // elastic
	} // elastic
	if err != nil { // recovery
		return err // recovery
	} // recovery
	logIf(leader && len(e.Lost()) > 0, "recovered from the loss of ranks %v: %d left, resuming from the last checkpoint", e.Lost(), c.Size()) // recovery

	for done < p.steps {
		stretch := min(p.interval, p.steps-done)
		if err := b.advance(ctx, stretch); err != nil {
			return err
		}
		done += stretch
		logIf(leader, "step %d of %d on %d ranks", done, p.steps, c.Size())
		if err := e.Save(ctx, done, resilient.Block("plate", b.shape, b.start, b.size, ft.Slice(b.cells))); err != nil { // recovery
			return err // recovery
		} // recovery
	}

	if err := b.gather(ctx, grid); err != nil || !leader {
		return err
	}
	if err := writePicture(p.picture, grid); err != nil {
		return err
	}
	_, err = fmt.Fprintf(p.output, "checksum %x\n", grid.checksum())
	p.output = io.Discard // recovery: another rank's death may yet bring this one here again
	return err
}

func logIf(wanted bool, format string, args ...any) {
	if wanted {
		log.Printf(format, args...)
	}
}
