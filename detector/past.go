package detector

import (
	"context"
	"maps"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// forgetting is what a member needs to tell when some spares should be forgotten, and whether it is the one to say so.
type forgetting struct {
	spareFailed  map[int]bool // has every spare that is not forgotten
	failedSpares int
	claims       int // since the latest roster.Past
	pastRevision int64
	// While an attempt to forget is under way, another may fall due.
	attempting, attemptDue bool
}

// noteSpare takes an arrival, or a verdict on any member. The caller holds the lock, as for all that follows.
func (d *Detector) noteSpare(member int, failed bool) {
	if member < d.roster.Size || d.spareFailed[member] {
		return
	}
	if d.spareFailed == nil {
		d.spareFailed = map[int]bool{}
	}
	d.spareFailed[member] = failed
	if failed {
		d.failedSpares++
	}
	d.considerForgetting()
}

// learnPast takes a roster.Past that is news.
func (d *Detector) learnPast(past *roster.Past) {
	if past.Has(d.self) {
		d.end(fault.Fenced{Cause: fault.ForgottenCause})
		return
	}
	d.rules.Forgot(&past.Forgotten)
	for i, member := range past.Kept {
		if past.Seats[i] == roster.Unclaimed {
			d.rules.SpareWaits(member)
		} else {
			d.rules.SpareClaimed(member)
		}
	}
	d.failedSpares, d.claims = 0, 0
	maps.DeleteFunc(d.spareFailed, func(member int, _ bool) bool { return past.Has(member) })
	for _, failed := range d.spareFailed {
		if failed {
			d.failedSpares++
		}
	}
	d.announce(func(o roster.Observer) { o.Forgot(past) })
}

// leaveReceipt lets the keys that a roster.Past sums up be deleted. It is repeated with the event, since a restore of
// etcd may have lost the first.
func (d *Detector) leaveReceipt(revision int64) {
	d.workers.Go(func() {
		_ = backoff.Retry(func() error { // as in record
			return etcdclient.Retry(d.background, func(ctx context.Context) error { return d.roster.Receive(ctx, d.self, revision) })
		}, etcdclient.Pauses(d.background))
	})
}

// considerForgetting leaves the work to the lowest live member. What holds an attempt up is looked at again after the
// next arrival, claim or verdict: without those, nothing grows.
func (d *Detector) considerForgetting() {
	if !d.observed || !roster.TimeToForget(d.roster.Size, len(d.spareFailed)-d.failedSpares, d.failedSpares, d.claims) || !d.isEldest() {
		return
	}
	d.attemptDue = true
	if !d.attempting && d.background.Err() == nil {
		d.attempting = true
		d.workers.Go(d.forget)
	}
}

func (d *Detector) isEldest() bool {
	for rank := range min(d.self, d.roster.Size) {
		if !d.rules.Lost(rank) {
			return false
		}
	}
	for member, failed := range d.spareFailed {
		if member < d.self && !failed {
			return false
		}
	}
	return true
}

// forget takes the lock.
func (d *Detector) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.attemptDue && d.background.Err() == nil {
		d.attemptDue = false
		d.mu.Unlock()
		if err := d.roster.Forget(d.background, d.self); err != nil {
			d.log.Debug("past members are not forgotten yet", zap.Error(err))
		}
		d.mu.Lock()
	}
	d.attempting = false
}
