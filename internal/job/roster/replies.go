package roster

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// repliesPerLease is few, since with a prefix login etcd checks every key on a lease at each put on it.
const repliesPerLease = 256

// replyLease is the lease of a member's reply to a status request. That of the first ranks is the request's own. The others differ
// from it in the bits that name a member of etcd, so etcd gives them to nobody else.
func (r *Roster) replyLease(request clientv3.LeaseID, member int) clientv3.LeaseID {
	return request ^ clientv3.LeaseID(member%r.Size/repliesPerLease)<<48
}

// grantReplyLeases takes those that go with a request's. release gives them up, even after an error.
func (r *Roster) grantReplyLeases(ctx context.Context, request *clientv3.LeaseGrantResponse) (release func(), err error) {
	var granted []clientv3.LeaseID
	for member := repliesPerLease; member < r.Size && err == nil; member += repliesPerLease {
		id := r.replyLease(request.ID, member)
		granted = append(granted, id)
		err = etcdclient.Retry(ctx, func(ctx context.Context) error {
			_, err := clientv3.RetryLeaseClient(r.client).LeaseGrant(ctx, &etcdserverpb.LeaseGrantRequest{ID: int64(id), TTL: request.TTL})
			if err = rpctypes.Error(err); errors.Is(err, rpctypes.ErrLeaseExist) {
				return nil // an earlier attempt's
			}
			return err
		})
	}
	return func() {
		ctx, cancel := context.WithTimeout(ctx, etcdclient.AttemptTimeout)
		defer cancel()
		for _, id := range granted {
			_ = etcdclient.Revoke(ctx, r.client, id) // it would run out by itself
		}
	}, err
}
