// Train fits a classifier by data-parallel gradient descent, on workers that come and go.
//
//	muster run -n 4 --kill 0@500ms --respawn 1 ./examples/train
//	muster run -n 4 --checkpoints saved --timeout 1s ./examples/train; muster run -n 2 --checkpoints saved ./examples/train
//
// The model is small, so it is saved at every step, and after a death the rest repeat only the step that was
// under way. Spares join as further workers. The result is the same to the bit, whoever took part.
//
// On SIGTERM a worker retires after the current step. SIGINT at any worker ends the training there, with a result.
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
	"github.com/muster-ft/muster/ft/resilient"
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
	flag.IntVar(&s.interval, "interval", 100, "steps between reports")
	flag.IntVar(&s.maxWorkers, "workers", 64, "take on spares while there are fewer workers than this")
	flag.Uint64Var(&s.seed, "seed", 1, "decides the samples")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if s.steps < 0 || s.batch < 1 || s.interval < 1 || s.maxWorkers < 1 {
		log.Fatal("need -steps of at least 0, and -batch, -interval and -workers of at least 1")
	}
	switch err := join(context.Background(), s); {
	case errors.Is(err, resilient.ErrAllRetired):
		log.Print(err)
		os.Exit(128 + int(syscall.SIGTERM)) // 0 would say that the work was done
	case errors.Is(err, resilient.ErrRetired), errors.Is(err, ft.ErrJobDone): // the job does without this process
	case err != nil:
		log.Fatal(err)
	}
}

func join(ctx context.Context, s settings) error {
	warned, _ := signal.NotifyContext(ctx, syscall.SIGTERM) // for the life of the process
	job, err := ft.Init(ctx, ft.WithDismissal(warned.Done()))
	if err != nil {
		return err
	}
	interrupted, release := signal.NotifyContext(ctx, os.Interrupt)
	defer release()
	w := &worker{settings: s, retire: warned.Done(), interrupted: func() bool { return interrupted.Err() != nil }, output: os.Stdout}
	return w.run(ctx, job)
}
