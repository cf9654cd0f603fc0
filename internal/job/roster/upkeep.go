package roster

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// The job's lease holds no key, so nothing happens when it runs out. It only shows later jobs that
// somebody has attended to the run within jobTTL.
const (
	jobTTL         = 7 * 24 * time.Hour
	jobRenewPeriod = time.Minute
)

// KeepAlive renews the job's lease until ctx ends. In the process that created the run, it first clears
// away the runs that were abandoned long ago.
func (r *Roster) KeepAlive(ctx context.Context) {
	if r.drafted {
		bounded, cancel := context.WithTimeout(ctx, jobRenewPeriod)
		r.sweep(bounded)
		cancel()
	}
	for sleep(ctx, jobRenewPeriod) {
		_ = etcdclient.Retry(ctx, r.renew) // there is a week of further tries
	}
}

func (r *Roster) renew(ctx context.Context) error {
	_, err := r.client.KeepAliveOnce(ctx, r.Lease)
	if errors.Is(err, rpctypes.ErrLeaseNotFound) && r.client.ActiveConnection() != nil {
		// The record names the lease, so it must come back under the same id.
		request := &etcdserverpb.LeaseGrantRequest{ID: int64(r.Lease), TTL: int64(jobTTL / time.Second)}
		_, err = clientv3.RetryLeaseClient(r.client).LeaseGrant(ctx, request)
	}
	return err
}

// sweep removes the runs in which neither the job's lease nor any member's is left. What it may not
// see or cannot finish stays for the next job.
func (r *Roster) sweep(ctx context.Context) {
	jobs, _ := Jobs(ctx, r.client)
	for _, job := range jobs {
		other, _ := Find(ctx, r.client, job)
		if other == nil || other.Lease == r.Lease {
			continue
		}
		if lease, err := r.client.TimeToLive(ctx, other.Lease); err == nil && lease.TTL == -1 {
			_ = other.RemoveIfLeaseless(ctx)
		}
	}
}

// RemoveIfLeaseless deletes the run unless one of its members holds a lease.
func (r *Roster) RemoveIfLeaseless(ctx context.Context) error {
	return r.removeIf(ctx, absent(r.keys.run+leasesDir).WithPrefix())
}
