package launch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/deaths"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// holdFor is how long the verdict on a crashed rank is kept out of etcd. The survivors have the news from the kernel
// and from each other, and to tell each of them again would take the cores from their recovery.
const holdFor = 10 * time.Millisecond

// witness turns the deaths that the kernel reports into verdicts.
type witness struct {
	roster *roster.Roster
	deaths deaths.Log
	// jobEnded spares etcd a refused verdict for every rank that exits normally.
	jobEnded atomic.Bool
	// living counts the ranks that may still want to hear of a death.
	living atomic.Int64
}

// watch returns when the rank's child and its member have both exited. It gives the rank's slot,
// the cause of its verdict and the time of its death, each zero if there is none.
func (w *witness) watch(ctx context.Context, r *rank) (slot seat, cause fault.Cause, diedAt time.Duration) {
	alive := true
	count := func(now bool) {
		if now && !alive {
			w.living.Add(1)
		} else if alive && !now {
			w.living.Add(-1)
		}
		alive = now
	}
	defer count(false)

	select {
	case slot = <-r.registered:
	case <-r.exited:
		count(false)
		if slot = w.vacate(ctx, r); slot.Vacant {
			return slot, fault.Exited, 0
		}
	}
	// A wrapper's exit proves nothing about its member. One that we cannot watch is left to its lease.
	dead := r.isChild(slot.Process)
	if dead {
		<-r.exited
	} else if slot.Process.Local() {
		count(true)
		dead = slot.Process.AwaitExit(ctx)
	}
	if dead {
		count(false)
		diedAt, _ = w.deaths.Note(slot.member)
		if r.isChild(slot.Process) && r.status != 0 && w.living.Load() > 0 && !w.jobEnded.Load() {
			time.Sleep(holdFor)
		}
		cause = w.convict(ctx, slot.member)
	}
	<-r.exited
	return slot, cause, diedAt
}

// vacate convicts a rank that never registered, and returns the slot as it then stands.
func (w *witness) vacate(ctx context.Context, r *rank) (slot seat) {
	w.insist(ctx, func(ctx context.Context) (err error) {
		if r.spare {
			slot, err = w.vacateSpare(ctx, r)
			return err
		}
		err = w.roster.Vacate(ctx, r.number)
		if errors.Is(err, roster.ErrConflict) || errors.Is(err, roster.ErrEnded) || err == nil {
			slot.member = r.number
			slot.Slot, err = w.roster.Slot(ctx, r.number)
		}
		return err
	})
	return slot
}

// vacateSpare tells the ranks not to wait for a spare.
func (w *witness) vacateSpare(ctx context.Context, r *rank) (seat, error) {
	history, err := w.roster.History(ctx)
	if err != nil {
		return seat{}, err
	}
	for _, e := range history {
		if e.Kind == roster.Arrived && e.Slot.Asked == r.number {
			return seat{e.Member, e.Slot}, nil
		}
	}
	vacant := roster.Slot{Vacant: true, Asked: r.number, Spawned: r.spawned}
	member, err := w.roster.RegisterSpare(roster.Applicant{Slot: vacant}, func(call func(context.Context) error) error { return call(ctx) })
	if err != nil {
		return seat{}, err
	}
	return seat{member, vacant}, nil
}

func (w *witness) convict(ctx context.Context, number int) (cause fault.Cause) {
	if w.jobEnded.Load() {
		return 0
	}
	w.insist(ctx, func(ctx context.Context) (err error) {
		cause, err = w.roster.Convict(ctx, roster.Launcher, fault.Verdict{Member: number, Cause: fault.Exited})
		if errors.Is(err, roster.ErrEnded) {
			cause, err = w.verdictOn(ctx, number) // the survivors may have been quicker
		}
		return err
	})
	return cause
}

func (w *witness) verdictOn(ctx context.Context, number int) (fault.Cause, error) {
	history, err := w.roster.History(ctx)
	for _, e := range history {
		if e.Kind == roster.Convicted && e.Member == number {
			return e.Cause, nil
		}
	}
	return 0, err
}

// insist waits for an absent etcd for as long as any rank is left to hear the news.
func (w *witness) insist(ctx context.Context, call func(context.Context) error) {
	for {
		deadline := time.Now().Add(etcdPatience)
		round, cancel := context.WithDeadline(ctx, deadline)
		err := etcdclient.Retry(round, call)
		cancel()
		if err == nil || time.Now().Before(deadline) || w.living.Load() == 0 {
			return
		}
	}
}
