package etcdclient

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// Renewer renews leases over one stream, which costs both ends much less than a call for each renewal. After
// any failure it opens another, and so moves on to the next endpoint. It is for one goroutine.
type Renewer struct {
	Client *clientv3.Client

	stream etcdserverpb.Lease_LeaseKeepAliveClient
	cancel context.CancelFunc
}

// Renew makes one attempt. The stream lasts until ctx ends, so every call must be given the same.
func (r *Renewer) Renew(ctx context.Context, lease clientv3.LeaseID, timeout time.Duration) (err error) {
	if r.stream == nil {
		ctx, r.cancel = context.WithCancel(clientv3.WithRequireLeader(ctx))
	}
	expiry := time.AfterFunc(timeout, r.cancel)
	defer func() {
		if timedOut := !expiry.Stop(); timedOut || err != nil {
			r.cancel()
			r.stream = nil
		}
	}()
	if r.stream == nil {
		if r.stream, err = clientv3.RetryLeaseClient(r.Client).LeaseKeepAlive(ctx, grpc.WaitForReady(true)); err != nil {
			return rpctypes.Error(err)
		}
	}
	_ = r.stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(lease)}) // Recv has the reason for a failure
	reply, err := r.stream.Recv()
	if err == nil && reply.TTL <= 0 {
		return rpctypes.ErrLeaseNotFound
	}
	return rpctypes.Error(err)
}

// Revoke drops a lease. One that has already gone is no error.
func Revoke(ctx context.Context, client *clientv3.Client, lease clientv3.LeaseID) error {
	if _, err := client.Revoke(ctx, lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return err
	}
	return nil
}
