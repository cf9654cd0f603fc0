package roster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// Forgetting has two steps. A member writes a Past, and each that sees it writes a receipt. When the next Past is
// due, the keys that this one sums up are deleted, but only if every live member and the launcher have left their
// receipts. So whoever is slow, or cut off from etcd, holds up the deletion and misses nothing.

// ErrUnreceived means that somebody has yet to see the run's Past.
var ErrUnreceived = errors.New("not every member has seen the job's past")

// maxTxnOps is within etcd's default limit of 128, which nested transactions share.
const maxTxnOps = 120

func (k keys) past() string              { return k.run + pastName }
func (k keys) receipt(member int) string { return k.run + receiptsDir + strconv.Itoa(member) }

// Receive records that a member, or the Launcher, has had all the events up to the Past of a revision.
func (r *Roster) Receive(ctx context.Context, member int, revision int64) error {
	_, err := r.commit(ctx, member, when([]clientv3.Cmp{writtenAt(r.keys.past(), revision)}, r.put(r.keys.receipt(member), "")))
	return err
}

// Forget deletes what the latest Past sums up and writes the next, if it is time to. ErrConflict means that the pool has
// changed meanwhile. It waits for etcd until ctx ends.
func (r *Roster) Forget(ctx context.Context, writer int) error {
	history, err := r.History(ctx)
	if err != nil {
		return err
	}
	s := summarise(r.Size, history)
	if !s.due() {
		return nil
	}
	if s.last.Revision != 0 {
		if err := r.checkReceipts(ctx, s.last, history); err != nil {
			return err
		}
		if err := r.deleteSummed(ctx, writer, s.last, history); err != nil {
			return err
		}
	}
	return r.commitIf(ctx, writer, r.poolUnchanged(s.revision), r.put(r.keys.past(), encode(s.nextPast())))
}

func (r *Roster) commitIf(ctx context.Context, writer int, guard clientv3.Cmp, ops ...clientv3.Op) error {
	return etcdclient.Retry(ctx, func(ctx context.Context) error {
		replies, err := r.commit(ctx, writer, when([]clientv3.Cmp{guard}, ops...))
		if err == nil && !replies[0].GetResponseTxn().GetSucceeded() {
			return ErrConflict
		}
		return err
	})
}

// checkReceipts needs none from those that arrived after the Past, since they began with it.
func (r *Roster) checkReceipts(ctx context.Context, past Event, history []Event) error {
	receipts, _, err := r.scan(ctx, r.keys.dir(receiptsDir).names())
	if err != nil {
		return err
	}
	settled := map[string]bool{}
	for _, kv := range receipts {
		settled[string(kv.Key)] = kv.ModRevision > past.Revision
	}
	for _, e := range history {
		if e.Kind == Convicted || e.Kind == Arrived && e.Slot.Vacant {
			settled[r.keys.receipt(e.Member)] = true
		}
	}
	owes := func(member int) bool { return !settled[r.keys.receipt(member)] }
	for rank := range r.Size {
		if owes(rank) {
			return ErrUnreceived
		}
	}
	if r.Owned && owes(Launcher) || slices.ContainsFunc(past.Past.Kept, owes) {
		return ErrUnreceived
	}
	return nil
}

// deleteSummed deletes a member's keys together, so that a verdict never goes before its slot.
func (r *Roster) deleteSummed(ctx context.Context, writer int, past Event, history []Event) error {
	var groups [][]string
	members := map[int]bool{}
	for _, e := range history {
		switch {
		case e.Kind == Claimed && e.Revision < past.Revision:
			groups = append(groups, []string{r.keys.claim(e.Claim.Context), r.keys.roll(e.Claim.Context)})
		case e.Kind == Arrived && past.Past.Has(e.Member):
			members[e.Member] = true
		}
	}
	const keysOfMember = 7
	for _, member := range slices.Sorted(maps.Keys(members)) {
		k := r.keys
		all := [keysOfMember]string{k.spare(member), k.card(member), k.verdict(member), k.restored(member), k.testimony(member), k.receipt(member), k.summons(member)}
		groups = append(groups, all[:])
	}
	for batch := range slices.Chunk(groups, maxTxnOps/keysOfMember) {
		var ops []clientv3.Op
		for _, key := range slices.Concat(batch...) {
			ops = append(ops, clientv3.OpDelete(key))
		}
		if err := r.commitIf(ctx, writer, writtenAt(r.keys.past(), past.Revision), ops...); err != nil {
			return err
		}
	}
	return nil
}

// mayWrite returns the guards that fence a writer. A spare's slot goes with its verdict when it is forgotten.
func (r *Roster) mayWrite(writer int) []clientv3.Cmp {
	guards := []clientv3.Cmp{r.current(), absent(r.keys.end()), absent(r.keys.verdict(writer))}
	if writer >= r.Size {
		guards = append(guards, present(r.keys.spare(writer)))
	}
	return guards
}

// whyRefused explains why a writer that has no verdict was refused, given a read of the end and one of the Past.
func (r *Roster) whyRefused(writer int, end, past *etcdserverpb.ResponseOp) error {
	p, err := decode[Past](nil, valueOf(past))
	switch {
	case err == nil && p.Has(writer):
		return fault.Fenced{Cause: fault.ForgottenCause}
	case countOf(end) > 0:
		return ErrEnded
	}
	return errHistoryLost
}
