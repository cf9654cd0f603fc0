package roster

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestRepliesAreSpreadOverLeasesAndGoWithThem(t *testing.T) {
	r, _ := newRun(t, 3*repliesPerLease, 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	requests := r.client.Watch(ctx, r.keys.run+statusName, clientv3.WithRev(1))
	go func() {
		request := clientv3.LeaseID((<-requests).Events[0].Kv.Lease)
		for member := 0; member < r.Size; member += repliesPerLease {
			_ = r.Reply(ctx, request, member, nil) // a failure shows as a missing reply
		}
	}()
	leases := map[int64]bool{}
	want(t, r.RequestStatus(ctx, 30*time.Second, func(int, []byte) bool {
		replies, err := r.client.Get(ctx, r.keys.run+repliesDir, clientv3.WithPrefix())
		want(t, err, nil)
		for _, kv := range replies.Kvs {
			leases[kv.Lease] = true
		}
		return len(replies.Kvs) < 3
	}), nil)
	left, err := r.client.Get(ctx, r.keys.run+repliesDir, clientv3.WithPrefix())
	want(t, err, nil)
	if len(leases) != 3 || left.Count != 0 {
		t.Errorf("three replies had %d leases, and %d are left", len(leases), left.Count)
	}
}
