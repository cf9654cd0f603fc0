package roster

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Convict records a verdict that needs no further evidence. It returns the cause that stands,
// which differs from v's if another verdict came first.
func (r *Roster) Convict(ctx context.Context, writer int, v fault.Verdict) (fault.Cause, error) {
	return r.convictIf(ctx, writer, v, nil)
}

// ConvictExpired convicts a member whose lease had gone at the given revision. ErrConflict means
// that it has had a new one since, or that the writer has lost its own and is no judge.
func (r *Roster) ConvictExpired(ctx context.Context, writer, member int, revision int64) error {
	_, err := r.convictIf(ctx, writer, fault.Verdict{Member: member, Cause: fault.LeaseExpired}, []clientv3.Cmp{
		present(r.keys.lease(writer)),
		absent(r.keys.lease(member)),
		clientv3.Compare(clientv3.ModRevision(r.keys.restored(member)), "<", revision+1),
	})
	return err
}

// Vacate convicts a rank unless it has registered, and fills its slot so that the job can form
// without it. ErrConflict means that it has registered.
func (r *Roster) Vacate(ctx context.Context, rank int) error {
	slot := r.keys.slot(rank)
	_, err := r.convictIf(ctx, Launcher, fault.Verdict{Member: rank, Cause: fault.Exited},
		[]clientv3.Cmp{absent(slot)}, r.put(slot, encode(Slot{Vacant: true})))
	return err
}

// Evict convicts a member on an operator's word, and returns the cause that stands. It fills the slot of a
// rank that has not registered.
func (r *Roster) Evict(ctx context.Context, member int) (fault.Cause, error) {
	var vacate []clientv3.Op
	if slot := r.keys.slot(member); member < r.Size {
		vacate = append(vacate, when([]clientv3.Cmp{absent(slot)}, r.put(slot, encode(Slot{Vacant: true}))))
	}
	return r.convictIf(ctx, Operator, fault.Verdict{Member: member, Cause: fault.Evicted}, nil, vacate...)
}

func (r *Roster) convictIf(
	ctx context.Context, writer int, v fault.Verdict, guards []clientv3.Cmp, also ...clientv3.Op,
) (fault.Cause, error) {
	key := r.keys.verdict(v.Member)
	ops := append([]clientv3.Op{r.put(key, v.Cause.String()), clientv3.OpDelete(r.keys.lease(v.Member))}, also...)
	if v.Member >= r.Size {
		ops = append(ops, clientv3.OpDelete(r.keys.card(v.Member)))
	}
	replies, err := r.commit(ctx, writer,
		when(slices.Concat(guards, []clientv3.Cmp{absent(key)}), ops...),
		clientv3.OpGet(key), clientv3.OpGet(r.keys.formed()), r.count(slotsDir))
	if err != nil {
		return 0, err
	}
	if countOf(replies[1]) == 0 {
		return 0, ErrConflict
	}
	// The convict may have filled the last slot and died before it could form the job.
	if countOf(replies[2]) == 0 && countOf(replies[3]) >= r.Size {
		err = r.markFormed(ctx)
	}
	return parseCause(valueOf(replies[1])), err
}

// RemoveIfAllFailed deletes the run if every member has a verdict.
func (r *Roster) RemoveIfAllFailed(ctx context.Context) error {
	reply, err := r.client.Txn(ctx).Then(r.count(slotsDir), r.count(sparesDir), r.count(verdictsDir)).Commit()
	if err != nil || countOf(reply.Responses[0])+countOf(reply.Responses[1]) > countOf(reply.Responses[2]) {
		return err
	}
	noArrival := clientv3.Compare(clientv3.CreateRevision(r.keys.run+slotsDir), "<", reply.Header.Revision+1)
	return r.removeIf(ctx, noArrival.WithPrefix())
}

// parseCause reads a verdict's value. The key alone convicts, so an unknown cause is still one.
func parseCause(text []byte) fault.Cause {
	for cause := fault.Exited; cause.Valid(); cause++ {
		if cause.String() == string(text) {
			return cause
		}
	}
	return fault.Unreachable
}
