package detector

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/notice"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

const defaultLeaseTTL = 3 * time.Second

// Join registers this process in the job, creating the job if need be, and does not wait for the
// other ranks. It replaces an earlier run of the same name that has ended or whose members are all
// gone. A spare creates no job, but waits for one. ctx bounds only this call.
func Join(ctx context.Context, cfg Config) (*Detector, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // it is only shown to people
	return joinAs(ctx, cfg, roster.Slot{Host: host, Process: sys.Identify(os.Getpid())}, notice.Post)
}

// joinAs is Join for the process that a slot describes, and whose death notice post posts.
func joinAs(ctx context.Context, cfg Config, slot roster.Slot, post func() (address string, withdraw func())) (*Detector, error) {
	cfg.LeaseTTL = cmp.Or(cfg.LeaseTTL, defaultLeaseTTL)
	cfg.Logger = cmp.Or(cfg.Logger, zap.NewNop())
	client, current, err := roster.ConnectOnceBooted(ctx, cfg.Etcd, cfg.Job)
	if err != nil {
		return nil, err
	}
	slot.Card, slot.Command, slot.Wire, slot.Nonce = cfg.Card, ownCommand(), wire.Version, rand.Text()
	a := &joiner{Config: cfg, client: client, applicant: roster.Applicant{Member: cfg.Rank, Slot: slot}}
	a.applicant.Slot.Notice, a.withdrawNotice = post()
	var history []roster.Event
	if cfg.Spare || cfg.Rank >= cfg.Size {
		err = a.awaitJob(ctx)
	} else {
		err = a.joinAsRank(ctx, current)
	}
	if err == nil {
		history, err = a.history(ctx)
	}
	if err != nil {
		a.withdraw()
		a.withdrawNotice()
		_ = client.Close()
		return nil, fmt.Errorf("join job %q as rank %d: %w", cfg.Job, cfg.Rank, err)
	}
	a.stopHolding()
	return start(a, history), nil
}

func (c Config) validate() error {
	switch {
	case c.Job == "":
		return fault.Invalid("the job has no name")
	case c.Size < 1:
		return fault.Invalid("a job of size %d", c.Size)
	case c.Rank < 0:
		return fault.Invalid("rank %d in a job of size %d", c.Rank, c.Size)
	case c.LeaseTTL < 0:
		return fault.Invalid("a lease TTL of %v", c.LeaseTTL)
	case len(c.Etcd.Endpoints) == 0:
		return fault.Invalid("no etcd endpoint")
	case c.Probe == nil:
		return fault.Invalid("no probe function")
	}
	return nil
}

// joiner holds what a process acquires on its way into a job.
type joiner struct {
	Config
	client    *clientv3.Client
	applicant roster.Applicant
	roster    *roster.Roster
	feed      *roster.Feed
	creating  bool // roster is our own draft
	// stopHolding is set while the applicant has a lease.
	stopHolding    func()
	withdrawNotice func()
}

// joinAsRank starts again whenever another process changes the job under it, and for a while after a rankConflict.
func (a *joiner) joinAsRank(ctx context.Context, current *roster.Roster) error {
	const conflictPause = 250 * time.Millisecond
	var conflictAt time.Time
	for {
		err := a.enter(ctx, current)
		if c, ok := errors.AsType[*rankConflict](err); ok && c.patience > 0 {
			if conflictAt.IsZero() {
				conflictAt = time.Now()
				a.Logger.Warn("this rank is taken, and this process is no restart of it; waiting for the name to come free",
					zap.String("reason", c.why), zap.Duration("patience", c.patience))
			} else if time.Since(conflictAt) > c.patience {
				return err
			}
			select {
			case <-ctx.Done():
				return fmt.Errorf("%s: %w", c.why, ctx.Err())
			case <-time.After(conflictPause):
			}
		} else if !runChanged(err) && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		a.withdraw()
		err = etcdclient.Step(ctx, a.client, func(ctx context.Context) (err error) {
			current, err = roster.Find(ctx, a.client, a.Job)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func runChanged(err error) bool {
	return errors.Is(err, roster.ErrConflict) || errors.Is(err, roster.ErrGone) || errors.Is(err, roster.ErrEnded)
}

func (a *joiner) enter(ctx context.Context, current *roster.Roster) error {
	if current == nil {
		return a.createRun(ctx, nil)
	}
	if current.Size == a.Size {
		err := a.checkNeighbour(ctx, current)
		if err == nil {
			err = a.register(ctx, current, current.Owned)
		}
		if !runChanged(err) && !errors.Is(err, fault.ErrFenced) {
			return err
		}
		a.withdraw()
	}
	run, err := a.inspect(ctx, current)
	switch {
	case err != nil:
		return err
	case run.end != nil && !current.Owned:
		if err := etcdclient.Step(ctx, a.client, current.Remove); err != nil {
			return err
		}
		return a.createRun(ctx, nil)
	case !run.live:
		return a.createRun(ctx, &roster.Abandoned{Roster: current, Revision: run.revision})
	}
	if err := a.checkJoinable(ctx, run); err != nil {
		return err
	}
	if _, taken := run.slots[a.Rank]; !taken {
		return a.register(ctx, current, true)
	}
	if err := a.checkRestart(ctx, run); err != nil {
		return err
	}
	if err := a.registerSpare(ctx, current, true); err != nil {
		return err
	}
	a.Logger.Warn("this rank is taken, so this process waits as a spare; if it is no restart, its job needs a name of its own",
		zap.Int("member", a.applicant.Member))
	return nil
}

// checkNeighbour keeps a rank out of a run that crashed while it was forming, whose leases still stand.
// ErrConflict means that the rank's slot is taken, or that the one member it tried shows no life.
func (a *joiner) checkNeighbour(ctx context.Context, run *roster.Roster) error {
	if run.Owned {
		return nil
	}
	var member int
	var slot roster.Slot
	err := etcdclient.Step(ctx, a.client, func(ctx context.Context) (err error) {
		member, slot, err = run.Neighbour(ctx, a.Rank)
		return err
	})
	switch {
	case err != nil:
		return err
	case member == a.Rank || slot.Process.Gone():
		return roster.ErrConflict
	case slot.Process.Local() || answers(ctx, a.Probe, run, member, slot):
		return nil
	}
	return roster.ErrConflict
}

// createRun starts a new run in place of old, which may be nil.
func (a *joiner) createRun(ctx context.Context, old *roster.Abandoned) error {
	var draft *roster.Roster
	err := etcdclient.Step(ctx, a.client, func(ctx context.Context) (err error) {
		draft, err = roster.Draft(ctx, a.client, a.Job, roster.Record{Size: a.Size})
		return err
	})
	if err != nil {
		return err
	}
	a.creating = true
	if err := a.prepare(ctx, draft); err != nil {
		return err
	}
	return etcdclient.Step(ctx, a.client, func(ctx context.Context) error { return draft.Publish(ctx, old, &a.applicant) })
}

func (a *joiner) register(ctx context.Context, run *roster.Roster, knownLive bool) error {
	if err := a.prepare(ctx, run); err != nil {
		return err
	}
	return etcdclient.Step(ctx, a.client, func(ctx context.Context) error { return run.Register(ctx, a.applicant, knownLive) })
}

// prepare opens the watch and takes the lease that a member needs from its first moment.
func (a *joiner) prepare(ctx context.Context, run *roster.Roster) error {
	a.roster = run
	err := etcdclient.Step(ctx, a.client, func(ctx context.Context) (err error) {
		a.feed, err = run.Follow(ctx, roster.Expiries)
		return err
	})
	if err != nil {
		return err
	}
	return etcdclient.Step(ctx, a.client, func(ctx context.Context) error {
		granted, err := a.client.Grant(ctx, wholeSeconds(a.LeaseTTL))
		if err == nil {
			a.applicant.Lease, a.applicant.Slot.TTL = granted.ID, time.Duration(granted.TTL)*time.Second
			a.stopHolding = holdLease(a.client, granted.ID, a.applicant.Slot.TTL)
		}
		return err
	})
}

// history reads what happened before the watch opened. If the run has gone since, the watch says why.
func (a *joiner) history(ctx context.Context) ([]roster.Event, error) {
	events, err := a.roster.History(ctx)
	if errors.Is(err, roster.ErrGone) {
		return nil, nil
	}
	return events, err
}

// withdraw gives back all that the latest attempt acquired. What it cannot reach expires.
func (a *joiner) withdraw() {
	ctx, cancel := context.WithTimeout(context.Background(), defaultDepartTimeout)
	defer cancel()
	if a.feed != nil {
		a.feed.Close()
	}
	if a.applicant.Lease != clientv3.NoLease {
		a.stopHolding()
		_ = etcdclient.Revoke(ctx, a.client, a.applicant.Lease)
	}
	if a.creating {
		// Should the draft have been published after all, others may be in it by now.
		_, _ = a.roster.Convict(ctx, a.Rank, fault.Verdict{Member: a.Rank, Cause: fault.Left})
		_ = a.roster.RemoveIfAllFailed(ctx)
	}
	a.roster, a.feed, a.applicant.Lease, a.creating = nil, nil, clientv3.NoLease, false
}

var errUndecided = errors.New("the run's members hold leases but do not answer")

// inspect finds out whether a run that stands in our way is live. Leases outlast a crash, so
// when nobody answers it waits to see whether they are renewed, unless the kernel says that their holders have gone.
func (a *joiner) inspect(ctx context.Context, current *roster.Roster) (*runState, error) {
	const expiryLag = 2 * time.Second // etcd scans for expiries, and extends leases at an election
	if current.Large() {
		if run, err := a.glimpse(ctx, current); run != nil || err != nil {
			return run, err
		}
	}
	began := time.Now()
	return backoff.RetryWithData(func() (*runState, error) {
		waited := time.Since(began)
		events, err := current.Snapshot(ctx)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		run := newRunState(current, events)
		run.live = current.Owned || run.end == nil && run.anyAnswers(ctx, a.Probe)
		if run.live || run.end != nil || !run.anyMayRenew() {
			return run, ctx.Err()
		}
		run.live = waited > run.longestTTL+expiryLag
		if !run.live {
			return nil, errUndecided
		}
		return run, nil
	}, etcdclient.Pauses(ctx))
}

// glimpse looks at a few members of a large run, which is enough to show that it has ended or is live. It returns nil
// when it is this process's turn to look at them all. The lowest ranks do so first, and replace a dead run for the rest.
func (a *joiner) glimpse(ctx context.Context, current *roster.Roster) (*runState, error) {
	const spacing, pause = 250 * time.Millisecond, time.Second
	turn := time.Now().Add(min(time.Duration(a.Rank)*spacing, arrivalPatience))
	for {
		events, err := current.Glimpse(ctx, a.Rank)
		if err != nil {
			return nil, err
		}
		run := newRunState(current, events)
		run.live = current.Owned || run.end == nil && run.anyAnswers(ctx, a.Probe)
		if run.live || run.end != nil {
			return run, ctx.Err()
		}
		if time.Now().After(turn) {
			return nil, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
