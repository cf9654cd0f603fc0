package detector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// renewLease keeps this member's lease, or wins a new one, for as long as it is a member.
// The client's own keep-alive would give up for good after one TTL without etcd.
func (d *Detector) renewLease() {
	ticker := time.NewTicker(rules.RenewalPeriod(d.ttl))
	defer ticker.Stop()
	renewer := &etcdclient.Renewer{Client: d.client}
	for {
		keyLost, leaseless := false, false
		select {
		case <-d.background.Done():
			return
		case <-ticker.C:
		case <-d.wakeRenewer:
			keyLost = true
		}
		var silentSince time.Time
		attempt := func() error {
			d.warnOfShortage()
			began := time.Now()
			err := d.renewOnce(renewer, keyLost, &leaseless)
			switch {
			case err == nil || etcdclient.Refusal(err) != nil:
				silentSince = time.Time{}
				d.etcdAnswered()
			case silentSince.IsZero():
				silentSince = began
			default:
				d.etcdSilent(silentSince, err)
			}
			return err
		}
		if backoff.Retry(attempt, etcdclient.Pauses(d.background)) == nil {
			d.update(func() { d.rules.Renewed(time.Now()) })
		}
	}
}

// holdLease renews an applicant's lease until stop, since a slow etcd can make joining last longer than a TTL.
func holdLease(client *clientv3.Client, lease clientv3.LeaseID, ttl time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var holder sync.WaitGroup
	holder.Go(func() {
		ticker := time.NewTicker(rules.RenewalPeriod(ttl))
		defer ticker.Stop()
		for renewer := (&etcdclient.Renewer{Client: client}); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				_ = renewer.Renew(ctx, lease, ttl/3) // a lost lease shows in the step that needs it
			}
		}
	})
	return func() {
		cancel()
		holder.Wait()
	}
}

// renewOnce makes one attempt. keyLost says that the liveness key must be written again, which a
// renewal alone would not reveal: a lease outlives the deletion of its key. leaseless is set once the lease is found gone.
func (d *Detector) renewOnce(renewer *etcdclient.Renewer, keyLost bool, leaseless *bool) error {
	err := renewer.Renew(d.background, d.lease, d.ttl/3)
	leaseLost := errors.Is(err, rpctypes.ErrLeaseNotFound)
	if err != nil && !leaseLost {
		return err
	}
	if leaseLost && !*leaseless {
		*leaseless = true
		d.leaseLost()
	}
	if !keyLost && !*leaseless {
		return nil
	}

	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(d.background), d.ttl)
	defer cancel()
	if leaseLost {
		granted, err := d.client.Grant(ctx, wholeSeconds(d.ttl))
		if refusal := etcdclient.Refusal(err); refusal != nil {
			d.writeRefused(refusal)
		}
		if err != nil {
			return err
		}
		d.lease = granted.ID
	}
	err = d.roster.Restore(ctx, d.self, d.lease)
	d.log.Info("restoring a lost lease", zap.Error(err))
	if errors.Is(err, roster.ErrGone) {
		d.recordGone()
	}
	return err
}

// recordGone ends the job unless the feed soon does, with a better reason.
func (d *Detector) recordGone() {
	select {
	case <-d.background.Done():
	case <-time.After(roster.ReplayTimeout):
		d.learn(roster.Event{Kind: roster.Lost})
	}
}

func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
