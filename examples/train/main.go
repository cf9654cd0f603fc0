// Train fits a classifier by data-parallel gradient descent, on workers that come and go.
//
//	muster run -n 4 --kill 0@500ms --respawn 1 ./examples/train
//
// Every worker holds the whole model, so there is no checkpoint and no step is ever undone. After a
// death the rest repeat only the step that was under way. Spares join as further workers, and get the
// model from the oldest. The result is the same to the bit, whoever took part.
//
// SIGINT or SIGTERM at any worker ends the training after the current step.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster-ft/muster/ft"
)

type settings struct {
	steps, batch, interval, maxWorkers int
	seed                               uint64
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("train: ")
	var s settings
	flag.IntVar(&s.steps, "steps", 2000, "steps of gradient descent")
	flag.IntVar(&s.batch, "batch", 8192, "samples in a step, over all workers")
	flag.IntVar(&s.interval, "interval", 100, "steps between reports, and between looks for new workers")
	flag.IntVar(&s.maxWorkers, "workers", 64, "take on spares while there are fewer workers than this")
	flag.Uint64Var(&s.seed, "seed", 1, "decides the samples")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if s.steps < 0 || s.batch < 1 || s.interval < 1 || s.maxWorkers < 1 {
		log.Fatal("need -steps of at least 0, and -batch, -interval and -workers of at least 1")
	}
	// ErrJobDone ends a spare that was never needed.
	if err := run(context.Background(), s); err != nil && !errors.Is(err, ft.ErrJobDone) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) error {
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	defer job.Leave(ctx)

	interrupted, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	w := newWorker(job, s)
	w.interrupted = func() bool { return interrupted.Err() != nil }
	if err := w.train(ctx, os.Stdout); err != nil {
		return err
	}
	return job.Close(ctx)
}
