package main

import (
	"context"
	"errors"
	"io"
	"log"

	"github.com/muster-ft/muster/ft"
)

// The flags of an agreement, which ANDs them.
const (
	succeeded uint64 = 1 << iota
	uninterrupted
	unprinted
)

// errRepeat means that all survivors have agreed to drop what they were doing.
var errRepeat = errors.New("a worker died")

// A worker is one process's part in the training. All of the example's fault tolerance is in this file.
type worker struct {
	settings
	comm        *ft.Comm
	model       model
	interrupted func() bool
	stopping    bool // agreed by all
}

// noModel is the count of steps at a newcomer.
const noModel = -1

func newWorker(job *ft.Job, s settings) *worker {
	w := &worker{settings: s, comm: job.World(), interrupted: func() bool { return false }}
	if job.Replacement() {
		w.model.steps = noModel
	}
	return w
}

// train begins each turn of its loop on a new communicator. That is where a newcomer, which starts
// from main, falls into step with the rest.
func (w *worker) train(ctx context.Context, output io.Writer) error {
	for {
		err := w.shareModel(ctx)
		for i := 0; err == nil && i < w.interval && !w.finished(); i++ {
			err = w.step(ctx)
		}
		if err == nil && w.finished() {
			return w.print(ctx, output)
		}
		switch {
		case err == nil:
			w.logf("step %d on %d workers", w.model.steps, w.comm.Size())
			err = w.moveTo(w.comm.Grow(ctx, max(w.maxWorkers-w.comm.Size(), 0)))
		case errors.Is(err, errRepeat):
			err = w.moveTo(w.comm.Shrink(ctx))
		}
		if err != nil {
			return err
		}
	}
}

func (w *worker) finished() bool { return w.stopping || w.model.steps == w.steps }

// shareModel relies on Shrink and Grow to keep the oldest worker at rank 0.
func (w *worker) shareModel(ctx context.Context) error {
	shared := w.model // a copy, since a failed broadcast may spoil it
	if err := w.agreeOn(ctx, w.comm.Bcast(ctx, ft.Value(&shared), 0)); err != nil {
		return err
	}
	if shared.steps == noModel {
		return errors.New("every worker that held the model has died")
	}
	w.model = shared
	return nil
}

func (w *worker) step(ctx context.Context) error {
	g := w.model.gradient(w.settings, w.comm.Rank(), w.comm.Size())
	if err := w.agreeOn(ctx, w.comm.Allreduce(ctx, ft.Slice(g[:]), ft.Slice(g[:]), ft.Sum)); err != nil {
		return err
	}
	w.model.descend(g, w.batch)
	return nil
}

// agreeOn takes the outcome of a collective, which can differ between ranks, and returns nil at
// every survivor or errRepeat at every survivor.
func (w *worker) agreeOn(ctx context.Context, outcome error) error {
	flags := succeeded | uninterrupted
	if w.interrupted() {
		flags &^= uninterrupted
	}
	if ft.Recoverable(outcome) {
		flags &^= succeeded
		// Others may be waiting for this rank inside the collective.
		outcome = w.comm.Revoke()
	}
	if outcome != nil {
		return outcome
	}
	flags, err := w.comm.Agree(ctx, flags)
	if err != nil && !ft.Recoverable(err) {
		return err
	}
	if flags&succeeded == 0 {
		return errRepeat
	}
	w.stopping = flags&uninterrupted == 0
	return nil
}

// print has the oldest worker write the result. It appears twice only if that worker dies just then.
func (w *worker) print(ctx context.Context, output io.Writer) error {
	for {
		flags := unprinted
		if w.comm.Rank() == 0 {
			if _, err := io.WriteString(output, w.model.summary(w.seed)); err != nil {
				return err
			}
			flags = 0
		}
		flags, err := w.comm.Agree(ctx, flags)
		if err != nil && !ft.Recoverable(err) {
			return err
		}
		if flags != unprinted {
			return nil
		}
		if err := w.moveTo(w.comm.Shrink(ctx)); err != nil {
			return err
		}
	}
}

// moveTo takes the results of Shrink or Grow.
func (w *worker) moveTo(next *ft.Comm, err error) error {
	if err != nil {
		return err
	}
	old, stayed := w.comm, 0
	w.comm = next
	for rank := range old.Size() {
		if _, ok := old.Translate(rank, next); ok {
			stayed++
		}
	}
	if lost, gained := old.Size()-stayed, next.Size()-stayed; lost+gained > 0 {
		w.logf("lost %d and gained %d after step %d", lost, gained, w.model.steps)
	}
	return old.Free()
}

// logf reports once for all the workers.
func (w *worker) logf(format string, args ...any) {
	if w.comm.Rank() == 0 {
		log.Printf(format, args...)
	}
}
