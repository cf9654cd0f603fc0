package roster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// A status request asks every member to describe itself. It and its replies are on a lease of the asker's,
// which also names it, so nothing is left behind and several can run at once.

// Jobs lists the names that have a record. It reads one key of each, however large they are.
func Jobs(ctx context.Context, client *clientv3.Client) ([]string, error) {
	var jobs []string
	for from := rootPrefix; ; {
		found, err := client.Get(ctx, from,
			clientv3.WithRange(clientv3.GetPrefixRangeEnd(rootPrefix)), clientv3.WithKeysOnly(), clientv3.WithLimit(1))
		if err != nil || len(found.Kvs) == 0 {
			return jobs, err
		}
		key := string(found.Kvs[0].Key)
		escaped, rest, nested := strings.Cut(strings.TrimPrefix(key, rootPrefix), "/")
		if job, err := url.PathUnescape(escaped); err == nil && rest == recordName {
			jobs = append(jobs, job)
		}
		from = key + "\x00"
		if nested {
			from = clientv3.GetPrefixRangeEnd(rootPrefix + escaped + "/")
		}
	}
}

func (k keys) replies(request clientv3.LeaseID) string {
	return fmt.Sprintf("%s%s%x/", k.run, repliesDir, request)
}

// RequestStatus makes a status request, and hands each reply to heard until that returns false or patience has run out.
// Replies may be repeated.
func (r *Roster) RequestStatus(ctx context.Context, patience time.Duration, heard func(member int, reply []byte) bool) error {
	// Each of three steps may meet a stalled member of etcd.
	const margin = 3 * etcdclient.ContactTimeout
	ctx, cancel := context.WithTimeout(ctx, patience+margin)
	defer cancel()
	var lease *clientv3.LeaseGrantResponse
	if err := etcdclient.Retry(ctx, func(ctx context.Context) (err error) {
		lease, err = r.client.Grant(ctx, int64((patience+margin)/time.Second)+1)
		return err
	}); err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, etcdclient.AttemptTimeout)
		defer cancel()
		_ = etcdclient.Revoke(ctx, r.client, lease.ID) // it would run out by itself
	}()
	release, err := r.grantReplyLeases(ctx, lease)
	defer release()
	if err != nil {
		return err
	}
	dir := r.keys.replies(lease.ID)
	replies := watch{key: dir, options: []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithFilterDelete()}}
	if err := replies.open(ctx, r.client); err != nil {
		return err
	}
	if err := etcdclient.Retry(ctx, func(ctx context.Context) error {
		_, err := r.commit(ctx, Launcher, clientv3.OpPut(r.keys.run+statusName, "", clientv3.WithLease(lease.ID)))
		return err
	}); err != nil {
		return err
	}
	wantsMore := func(kv *mvccpb.KeyValue) bool {
		member, err := strconv.Atoi(strings.TrimPrefix(string(kv.Key), dir))
		return err != nil || heard(member, kv.Value)
	}
	for late := time.After(patience); ; {
		select {
		case <-late:
			// The watch may be the one on the stalled member.
			return etcdclient.Retry(ctx, func(ctx context.Context) error {
				found, err := r.client.Get(ctx, dir, clientv3.WithPrefix())
				for i := 0; err == nil && i < len(found.Kvs) && wantsMore(found.Kvs[i]); i++ {
				}
				return err
			})
		case batch, open := <-replies.replies:
			if err := watchError(ctx, &batch, open); err != nil {
				return err
			}
			for _, change := range batch.Events {
				if !wantsMore(change.Kv) {
					return nil
				}
			}
		}
	}
}

// Reply answers a status request. It fails if the asker has stopped listening.
func (r *Roster) Reply(ctx context.Context, request clientv3.LeaseID, member int, reply []byte) error {
	key := r.keys.replies(request) + strconv.Itoa(member)
	_, err := r.commit(ctx, member, clientv3.OpPut(key, string(reply), clientv3.WithLease(r.replyLease(request, member))))
	if errors.Is(err, rpctypes.ErrLeaseNotFound) { // the first release's asker has only one
		_, err = r.commit(ctx, member, clientv3.OpPut(key, string(reply), clientv3.WithLease(request)))
	}
	return err
}
