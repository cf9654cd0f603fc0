package detector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// defaultDepartTimeout bounds all that a departing member tries to tell etcd.
const defaultDepartTimeout = 2 * time.Second

// Finish ends the job for everyone and stops the detector. Call it only when every live member is
// known to be closing. It tries for up to two seconds, whether or not ctx has ended.
func (d *Detector) Finish(ctx context.Context) error {
	return d.depart(ctx, "record the job's end", func(ctx context.Context) error {
		err := d.conclude(ctx, roster.End{Member: d.self})
		if err == nil && d.roster.Private {
			d.lease = clientv3.NoLease // nobody is left to watch it, and it goes with the etcd
		}
		if errors.Is(err, fault.Fenced{Cause: fault.Left}) {
			return nil // a closing member is convicted so when others need more of it
		}
		return err
	})
}

// Abort ends the job for everyone, with a reason, and stops the detector. It has Finish's bound.
func (d *Detector) Abort(ctx context.Context, reason string) error {
	return d.depart(ctx, "record the abort", func(ctx context.Context) error {
		return d.conclude(ctx, roster.End{Aborted: true, Member: d.self, Reason: fault.Clip(reason)})
	})
}

// Leave convicts this member as having left, and stops the detector. It has Finish's bound.
// Before the job has formed, the others go on waiting for the ranks that are still missing.
func (d *Detector) Leave(ctx context.Context) error {
	return d.depart(ctx, "record this rank's leaving", func(ctx context.Context) error {
		if d.jobEnded() {
			return d.cleanUp(ctx, d.roster.Remove)
		}
		// Reports go first: once we have a verdict of our own, etcd takes no more from us.
		if err := d.recordReports(ctx, fault.Verdict{Member: d.self, Cause: fault.Left}); err != nil {
			return err
		}
		return d.cleanUp(ctx, d.roster.RemoveIfAllFailed)
	})
}

// Stop ends the detector's goroutines and gives up its lease. Unless the job has ended, the others
// will convict this member. After the first of Stop, Finish, Leave and Abort, the rest do nothing.
func (d *Detector) Stop() {
	_ = d.depart(context.Background(), "stop", func(ctx context.Context) error {
		if d.jobEnded() {
			return d.cleanUp(ctx, d.roster.Remove) // whoever ended the job may have died before it could
		}
		return nil
	})
}

// WithdrawNotice keeps the other members on this host from taking this process's exit for a death. Call it
// before the program can learn that the job has ended, since it may exit at once. Stop and the rest do it too.
func (d *Detector) WithdrawNotice() { d.withdrawOnce.Do(d.withdrawNotice) }

func (d *Detector) depart(ctx context.Context, what string, finalWrites func(context.Context) error) (err error) {
	d.stopOnce.Do(func() {
		d.WithdrawNotice() // an exit from here on is no death
		d.mu.Lock()
		d.halt()
		d.mu.Unlock()
		d.workers.Wait()
		d.deaths.Close()

		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.departTimeout)
		defer cancel()
		if err = finalWrites(ctx); err != nil {
			err = fmt.Errorf("%s in etcd at %s: %w", what, strings.Join(d.client.Endpoints(), ","), err)
		}
		if d.lease != clientv3.NoLease {
			_ = etcdclient.Revoke(ctx, d.client, d.lease) // it would soon expire anyway
		}
		_ = d.client.Close()
	})
	return err
}

// recordReports writes the verdicts that etcd is not known to have, and then some more.
func (d *Detector) recordReports(ctx context.Context, more ...fault.Verdict) error {
	d.mu.Lock()
	verdicts := append(d.rules.Unrecorded(), more...)
	d.mu.Unlock()
	if err := d.convict(ctx, verdicts); err != nil && !runChanged(err) && !errors.Is(err, fault.ErrFenced) {
		return err
	}
	return nil
}

func (d *Detector) jobEnded() bool {
	cause := d.halted()
	return errors.Is(cause, roster.ErrFinished) || errors.Is(cause, fault.ErrAborted)
}

// conclude can remove the keys at once, because watches deliver the end record before its deletion.
func (d *Detector) conclude(ctx context.Context, end roster.End) error {
	if !d.jobEnded() {
		// A launcher may not have written them yet, and etcd takes no verdict after the end.
		if d.roster.Owned {
			if err := d.recordReports(ctx); err != nil {
				return err
			}
		}
		err := etcdclient.Retry(ctx, func(ctx context.Context) error { return d.roster.Conclude(ctx, end) })
		if errors.Is(err, roster.ErrGone) {
			return nil
		}
		if err != nil && !errors.Is(err, roster.ErrEnded) {
			return err
		}
	}
	return d.cleanUp(ctx, d.roster.Remove)
}

// cleanUp leaves a launcher's run to the launcher, which still needs its verdicts.
func (d *Detector) cleanUp(ctx context.Context, remove func(context.Context) error) error {
	if d.roster.Owned {
		return nil
	}
	return etcdclient.Retry(ctx, remove)
}
