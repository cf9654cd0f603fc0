package main

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

// A worker is one process's part in the training.
type worker struct {
	settings
	retire      <-chan struct{}
	interrupted func() bool
	output      io.Writer

	model model
	memory
}

// memory is what a worker knows of its own job. It is not saved, because a later job must not inherit it.
type memory struct {
	workers  int  // in the last epoch; zero at a newcomer
	stopping bool // some worker has been interrupted
	underWay bool // a checkpoint may be this job's own
}

func (w *worker) run(ctx context.Context, job *ft.Job) error {
	defer job.Leave(ctx)
	if !job.Replacement() {
		w.workers = job.InitialSize()
	}
	// With a copy at each worker, any survivor can finish.
	cfg := resilient.Config{Copies: 1 << 30, MaxRanks: w.maxWorkers, Retire: w.retire}
	if _, err := resilient.Run(ctx, job.World(), cfg, w.train); err != nil {
		return err
	}
	return job.Close(ctx)
}

func (w *worker) train(ctx context.Context, e *resilient.Epoch) error {
	c, recipe := e.Comm(), w.recipe()
	state := []resilient.Piece{
		{Name: "weights", Data: ft.Slice(w.model.weights[:])},
		{Name: "seed and batch", Data: ft.Slice(recipe[:])},
	}
	w.model = model{} // if nothing has been saved, a step that failed must leave no trace
	var err error
	switch w.model.steps, _, err = e.Load(ctx, state...); {
	case err != nil:
		return err
	case recipe != w.recipe():
		return fmt.Errorf("the checkpoint is of -seed %d and -batch %d", recipe[0], recipe[1])
	case w.model.steps > w.steps:
		return fmt.Errorf("the checkpoint is of step %d, which is past -steps %d", w.model.steps, w.steps)
	}
	if err := w.rollCall(ctx, c); err != nil {
		return err
	}

	for !w.finished() {
		// Here the step has been saved, so no death can undo what is reported.
		if w.model.steps > 0 && w.model.steps%w.interval == 0 {
			logf(c, "step %d on %d workers", w.model.steps, c.Size())
		}
		if err := w.step(ctx, c); err != nil {
			return err
		}
		if err := e.Save(ctx, w.model.steps, state...); err != nil {
			return err
		}
	}
	if c.Rank() == 0 {
		_, err = io.WriteString(w.output, w.model.summary(w.seed))
		w.output = io.Discard // another worker's death may yet bring this one here again
	}
	return err
}

// recipe has the settings on which the model depends.
func (s settings) recipe() [2]uint64 { return [2]uint64{s.seed, uint64(s.batch)} }

func (w *worker) finished() bool { return w.stopping || w.model.steps == w.steps }

// rollCall pools the workers' memories, and reports who has come and gone.
func (w *worker) rollCall(ctx context.Context, c *ft.Comm) error {
	all := make([]memory, c.Size())
	if err := c.Allgather(ctx, ft.Value(&w.memory), ft.Slice(all)); err != nil {
		return err
	}
	before, stayed := 0, 0
	for _, m := range all {
		before, stayed = max(before, m.workers), stayed+min(m.workers, 1)
		w.stopping, w.underWay = w.stopping || m.stopping, w.underWay || m.underWay
	}
	if !w.underWay && w.model.steps > 0 {
		logf(c, "resuming from step %d of an earlier job", w.model.steps)
	}
	if lost, gained := before-stayed, c.Size()-stayed; lost+gained > 0 {
		logf(c, "lost %d and gained %d after step %d", lost, gained, w.model.steps)
	}
	w.workers, w.underWay = c.Size(), true
	return nil
}

func (w *worker) step(ctx context.Context, c *ft.Comm) error {
	// The count of interrupted workers travels after the gradient.
	g := w.model.gradient(w.settings, c.Rank(), c.Size())
	sums := append(g[:], 0)
	if w.interrupted() {
		sums[features] = 1
	}
	if err := c.Allreduce(ctx, ft.Slice(sums), ft.Slice(sums), ft.Sum); err != nil {
		return err
	}
	w.model.descend(gradient(sums), w.batch)
	w.stopping = sums[features] > 0
	return nil
}

// logf reports once for all the workers.
func logf(c *ft.Comm, format string, args ...any) {
	if c.Rank() == 0 {
		log.Printf(format, args...)
	}
}
