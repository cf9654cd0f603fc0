package detector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

var errNoJob = errors.New("no job of that name is running")

// awaitJob enrols a process that can only be a spare, once there is a live run to serve.
func (a *joiner) awaitJob(ctx context.Context) error {
	began := time.Now()
	_, hasDeadline := ctx.Deadline()
	err := backoff.Retry(func() error {
		err := a.tryAsSpare(ctx)
		if errors.Is(err, errNoJob) && (hasDeadline || time.Since(began) < arrivalPatience) {
			return err
		}
		return backoff.Permanent(err)
	}, etcdclient.Pauses(ctx))
	switch {
	case errors.Is(err, errNoJob):
		return fmt.Errorf("%w, and none began within %v", err, arrivalPatience)
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("waiting, as a spare, for the job to begin: %w", ctx.Err())
	}
	return err
}

func (a *joiner) tryAsSpare(ctx context.Context) error {
	var current *roster.Roster
	err := etcdclient.Step(ctx, a.client, func(ctx context.Context) (err error) {
		current, err = roster.Find(ctx, a.client, a.Job)
		return err
	})
	if err != nil {
		return err
	}
	if current == nil {
		return errNoJob
	}
	run, err := a.inspect(ctx, current)
	if err == nil && !run.live {
		return errNoJob
	}
	if err == nil {
		err = cmp.Or(a.checkJoinable(ctx, run), a.checkSpare(run))
	}
	if err == nil {
		err = a.registerSpare(ctx, current, false)
	}
	// A lease can run out before it is used, when many spares start on a busy host.
	if runChanged(err) || errors.Is(err, rpctypes.ErrLeaseNotFound) {
		a.withdraw()
		return errNoJob // the next look shows how a launcher's job has ended
	}
	return err
}

func (a *joiner) registerSpare(ctx context.Context, run *roster.Roster, restart bool) (err error) {
	if err := a.prepare(ctx, run); err != nil {
		return err
	}
	applicant := a.applicant
	applicant.Slot.Asked, applicant.Slot.Restart, applicant.Slot.Spawned = a.Rank, restart, a.Spawned
	member, err := run.RegisterSpare(applicant, func(call func(context.Context) error) error { return etcdclient.Step(ctx, a.client, call) })
	if err == nil {
		a.applicant.Member = member
	}
	return err
}

// Claim asks etcd to record a claim, and waits for its answer until ctx ends. known is how many calls of Arrived,
// Claimed and Forgot the caller has had. Whichever claim stands for that context comes through Claimed, to every
// member. The error is roster.ErrConflict if the claim was made on old news of the spares.
func (d *Detector) Claim(ctx context.Context, c roster.Claim, known int) error {
	d.mu.Lock()
	current, revision := known == d.poolEvents, d.poolRevision
	d.mu.Unlock()
	if !current {
		return roster.ErrConflict
	}
	return etcdclient.Retry(ctx, func(ctx context.Context) error { return d.roster.Claim(ctx, d.self, c, revision) })
}

// learnOfPool passes over repeats. Each arrival, claim and roster.Past has a revision of its own.
func (d *Detector) learnOfPool(e roster.Event) {
	if e.Kind == roster.Forgot && e.Revision >= d.pastRevision {
		d.pastRevision = e.Revision
		d.leaveReceipt(e.Revision)
	}
	if e.Revision <= d.poolRevision {
		return
	}
	d.poolRevision = e.Revision
	d.poolEvents++
	if e.Kind == roster.Forgot {
		d.learnPast(e.Past)
		return
	}
	if e.Kind == roster.Claimed {
		d.claims++
		d.considerForgetting()
		for _, member := range e.Claim.Spares {
			d.rules.SpareClaimed(member)
		}
		for _, member := range e.Claim.Returned {
			d.rules.SpareWaits(member)
		}
		claim := e.Claim
		d.announce(func(o roster.Observer) { o.Claimed(claim) })
		return
	}
	spare := roster.Spare{Member: e.Member, Asked: e.Slot.Asked, Spawned: e.Slot.Spawned}
	d.rules.SpareArrived(e.Member, e.Slot.Vacant)
	d.noteSpare(e.Member, e.Slot.Vacant)
	if !e.Slot.Vacant && e.Slot.Card != nil {
		d.remember(e.Member, &e.Slot)
		d.rules.SpareWaits(e.Member)
		spare.Card = d.cards[e.Member]
	}
	d.announce(func(o roster.Observer) { o.Arrived(spare) })
}

// completeOffer fills in the members of a claim that names this spare and does not list them. It takes the lock, and
// waits for etcd without it. If the members stay empty, the job is ending for this one.
func (d *Detector) completeOffer(e *roster.Event) {
	d.mu.Lock()
	repeated := e.Revision <= d.poolRevision
	d.mu.Unlock()
	if repeated || e.Claim.Members != nil || !slices.Contains(e.Claim.Spares, d.self) {
		return
	}
	err := backoff.Retry(func() error {
		err := etcdclient.Retry(d.background, func(ctx context.Context) (err error) {
			e.Claim.Members, err = d.roster.Roll(ctx, d.self, &e.Claim)
			return err
		})
		if runChanged(err) || errors.Is(err, fault.ErrFenced) || errors.Is(err, fault.ErrInvalid) {
			return backoff.Permanent(err)
		}
		return err
	}, etcdclient.Pauses(d.background))
	d.mu.Lock()
	defer d.mu.Unlock()
	if errors.Is(err, fault.ErrInvalid) && d.background.Err() == nil {
		d.end(err) // of anything else the feed will tell
	}
}
