package main

import (
	"context"
	"log"

	"github.com/muster-ft/muster/ft"
)

// A team is the ranks that are still alive. All of the example's fault tolerance is in this file.
type team struct {
	world *ft.Comm // names the dead by the numbers they started with
	comm  *ft.Comm
}

// together runs work on every rank, again and again, until it has succeeded on all that survive.
func (t *team) together(ctx context.Context, work func(*ft.Comm) error) error {
	for {
		succeeded := uint64(1)
		if err := work(t.comm); ft.Recoverable(err) {
			succeeded = 0
			// Ranks that never talk to the dead one would otherwise wait for this one for ever.
			if err := t.comm.Revoke(); err != nil {
				return err
			}
		} else if err != nil {
			return err
		}

		// An operation can fail at one rank and succeed at another. Agree gives every survivor the
		// AND of the flags, which holds even when it also reports a death.
		allSucceeded, err := t.comm.Agree(ctx, succeeded)
		if err != nil && !ft.Recoverable(err) {
			return err
		}
		if allSucceeded == 1 {
			return nil
		}
		if err := t.shrink(ctx); err != nil {
			return err
		}
	}
}

// byLeader has the lowest live rank run action. Action runs twice only if that rank dies between
// starting it and telling the others, who cannot know how far it got.
func (t *team) byLeader(ctx context.Context, action func() error) error {
	for {
		pending := uint64(1)
		if t.comm.Rank() == 0 {
			if err := action(); err != nil {
				return err
			}
			pending = 0
		}
		stillPending, err := t.comm.Agree(ctx, pending)
		if err != nil && !ft.Recoverable(err) {
			return err
		}
		if stillPending == 0 {
			return nil
		}
		if err := t.shrink(ctx); err != nil {
			return err
		}
	}
}

// shrink drops the dead from the team. A rank that dies meanwhile may stay in it until the next time.
func (t *team) shrink(ctx context.Context) error {
	old := t.comm
	survivors, err := old.Shrink(ctx)
	if err != nil {
		return err
	}
	t.comm = survivors

	var lost []int
	for rank := range old.Size() {
		if _, alive := old.Translate(rank, survivors); !alive {
			original, _ := old.Translate(rank, t.world)
			lost = append(lost, original)
		}
	}
	t.logf("recovered from the loss of ranks %v: %d left, resuming from the last checkpoint",
		lost, survivors.Size())

	if old == t.world {
		return nil
	}
	return old.Free()
}

// logf reports once for the whole team.
func (t *team) logf(format string, args ...any) {
	if t.comm.Rank() == 0 {
		log.Printf(format, args...)
	}
}
