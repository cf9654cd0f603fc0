package roster

import (
	"context"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// summonsDir has a key for each member that is asked to show that it runs, which it does by deleting the key.
// Only that member watches it.
const summonsDir = "summons/"

func (k keys) summons(member int) string { return k.run + summonsDir + strconv.Itoa(member) }

// Summon returns, for each member, the revision since which it has had a summons. That is zero if it has a verdict.
func (r *Roster) Summon(ctx context.Context, writer int, members []int) (revisions []int64, err error) {
	for batch := range slices.Chunk(members, verdictsPerTxn) {
		var ops []clientv3.Op
		for _, member := range batch {
			key := r.keys.summons(member)
			lives := []clientv3.Cmp{absent(r.keys.verdict(member))}
			if member >= r.Size {
				lives = append(lives, present(r.keys.spare(member))) // one that is forgotten has no verdict either
			}
			ops = append(ops, when(lives, r.put(key, ""), clientv3.OpGet(key)))
		}
		replies, err := r.commit(ctx, writer, ops...)
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			var revision int64
			if outcome := reply.GetResponseTxn(); outcome.Succeeded {
				revision = outcome.Responses[1].GetResponseRange().GetKvs()[0].CreateRevision
			}
			revisions = append(revisions, revision)
		}
	}
	return revisions, nil
}

// ConvictSummoned convicts members that Summon has given these revisions. ErrConflict means that one has answered,
// which spares those in the same transaction and all after it: they may be as cut off as that one, and slower.
func (r *Roster) ConvictSummoned(ctx context.Context, writer int, members []int, revisions []int64) error {
	pending := make([]int, len(members)) // indexes
	for i := range pending {
		pending[i] = i
	}
	for len(pending) > 0 {
		batch := pending[:min(len(pending), verdictsPerTxn)]
		var unanswered []clientv3.Cmp
		var convictions, lookups []clientv3.Op
		for _, i := range batch {
			key := r.keys.summons(members[i])
			unanswered = append(unanswered, clientv3.Compare(clientv3.CreateRevision(key), "=", revisions[i]))
			convictions = append(convictions, r.convictOp(conviction{
				Verdict: fault.Verdict{Member: members[i], Cause: fault.HeartbeatTimeout}, also: []clientv3.Op{clientv3.OpDelete(key)},
			}))
			lookups = append(lookups, clientv3.OpGet(r.keys.verdict(members[i])))
		}
		replies, err := r.commit(ctx, writer, clientv3.OpTxn(unanswered, convictions, lookups))
		if err != nil {
			return err
		}
		// Another judge may have come first with some.
		var left []int
		if outcome := replies[0].GetResponseTxn(); !outcome.Succeeded {
			for j, verdict := range outcome.Responses {
				if countOf(verdict) == 0 {
					left = append(left, batch[j])
				}
			}
		}
		if len(left) == len(batch) {
			return ErrConflict
		}
		pending = append(left, pending[len(batch):]...)
	}
	return nil
}

// AnswerSummonses answers for a member until ctx ends.
func (r *Roster) AnswerSummonses(ctx context.Context, member int) {
	// A watch can fall silent with no error, after a restore or on a stalled server.
	const watchLife = 30 * time.Second
	for {
		watching, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), watchLife)
		r.answerWatched(watching, r.keys.summons(member))
		expired := watching.Err() != nil
		cancel()
		if ctx.Err() != nil || !expired && !sleep(ctx, etcdclient.MaxPause) {
			return
		}
	}
}

func (r *Roster) answerWatched(ctx context.Context, key string) {
	for reply := range r.client.Watch(ctx, key, clientv3.WithCreatedNotify(), clientv3.WithFilterDelete()) {
		err := etcdclient.Retry(ctx, func(ctx context.Context) error {
			if len(reply.Events) == 0 { // one may have come before the watch
				if found, err := r.client.Get(ctx, key); err != nil || found.Count == 0 {
					return err
				}
			}
			_, err := r.client.Txn(ctx).Then(clientv3.OpDelete(key)).Commit()
			return err
		})
		if err != nil {
			return
		}
	}
}
