package roster

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// An inquiry asks every member to describe itself. It and its replies are on a lease of the asker's,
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
		if from = key + "\x00"; nested {
			from = clientv3.GetPrefixRangeEnd(rootPrefix + escaped + "/")
		}
	}
}

func (k keys) replies(inquiry clientv3.LeaseID) string {
	return fmt.Sprintf("%s%s%x/", k.run, repliesDir, inquiry)
}

// Ask makes an inquiry, and hands each reply to heard until that returns false or patience has run out.
func (r *Roster) Ask(ctx context.Context, patience time.Duration, heard func(member int, reply []byte) bool) error {
	// etcd has as long to answer as it has elsewhere, on top of the members' time.
	ctx, cancel := context.WithTimeout(ctx, patience+contactTimeout)
	defer cancel()
	lease, err := r.client.Grant(ctx, int64((patience+2*contactTimeout)/time.Second))
	if err != nil {
		return err
	}
	defer func() { _ = Revoke(ctx, r.client, lease.ID) }() // it would run out by itself
	dir := r.keys.replies(lease.ID)
	replies := watch{key: dir, options: []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithFilterDelete()}}
	if err := replies.open(ctx, r.client); err != nil {
		return err
	}
	if _, err := r.commit(ctx, Launcher, clientv3.OpPut(r.keys.run+inquiryName, "", clientv3.WithLease(lease.ID))); err != nil {
		return err
	}
	for late := time.After(patience); ; {
		select {
		case <-late:
			return nil
		case batch, open := <-replies.replies:
			if err := watchError(ctx, &batch, open); err != nil {
				return err
			}
			for _, change := range batch.Events {
				member, err := strconv.Atoi(strings.TrimPrefix(string(change.Kv.Key), dir))
				if err == nil && !heard(member, change.Kv.Value) {
					return nil
				}
			}
		}
	}
}

// Reply answers an inquiry. It fails if the asker has stopped listening.
func (r *Roster) Reply(ctx context.Context, inquiry clientv3.LeaseID, member int, reply []byte) error {
	_, err := r.commit(ctx, member, clientv3.OpPut(r.keys.replies(inquiry)+strconv.Itoa(member), string(reply), clientv3.WithLease(inquiry)))
	return err
}
