package roster

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
)

// verdictsPerTxn keeps a transaction within etcd's default limit of 128 operations, which nested ones share.
const verdictsPerTxn = 100

// conviction is a verdict, what must hold for it to be written, and what is written with it.
type conviction struct {
	fault.Verdict
	guards []clientv3.Cmp
	also   []clientv3.Op
}

// Convict records a verdict that needs no further evidence. It returns the cause that stands,
// which differs from v's if another verdict came first.
func (r *Roster) Convict(ctx context.Context, writer int, v fault.Verdict) (fault.Cause, error) {
	return r.convictOne(ctx, writer, conviction{Verdict: v})
}

// ConvictAll is Convict for many members, in few transactions. It returns the cause that stands for each. After an
// error some may have been written. A verdict on the writer must come last, since it ends its right to write.
func (r *Roster) ConvictAll(ctx context.Context, writer int, verdicts []fault.Verdict) ([]fault.Cause, error) {
	convictions := make([]conviction, len(verdicts))
	for i, v := range verdicts {
		convictions[i].Verdict = v
	}
	return r.convict(ctx, writer, convictions)
}

// Expiry says that a member held no lease at a revision.
type Expiry struct {
	Member   int
	Revision int64
}

// ConvictExpired convicts members whose leases have gone, and returns the cause that stands for each. That is
// zero if the member has had a new lease since, or if the writer has lost its own and is no judge.
func (r *Roster) ConvictExpired(ctx context.Context, writer int, expiries ...Expiry) ([]fault.Cause, error) {
	convictions := make([]conviction, len(expiries))
	for i, e := range expiries {
		convictions[i] = conviction{Verdict: fault.Verdict{Member: e.Member, Cause: fault.LeaseExpired}, guards: []clientv3.Cmp{
			present(r.keys.lease(writer)),
			absent(r.keys.lease(e.Member)),
			clientv3.Compare(clientv3.ModRevision(r.keys.restored(e.Member)), "<", e.Revision+1),
		}}
	}
	return r.convict(ctx, writer, convictions)
}

// Vacate convicts a rank unless it has registered, and fills its slot so that the job can form
// without it. ErrConflict means that it has registered.
func (r *Roster) Vacate(ctx context.Context, rank int) error {
	_, err := r.convictOne(ctx, Launcher, conviction{
		Verdict: fault.Verdict{Member: rank, Cause: fault.Exited},
		guards:  []clientv3.Cmp{absent(r.keys.slot(rank))}, also: r.fill(rank, Slot{Vacant: true}),
	})
	return err
}

// Evict convicts a member on an operator's word, and returns the cause that stands. It fills the slot of a
// rank that has not registered.
func (r *Roster) Evict(ctx context.Context, member int) (fault.Cause, error) {
	c := conviction{Verdict: fault.Verdict{Member: member, Cause: fault.Evicted}}
	if member < r.Size {
		c.also = []clientv3.Op{when([]clientv3.Cmp{absent(r.keys.slot(member))}, r.fill(member, Slot{Vacant: true})...)}
	}
	return r.convictOne(ctx, Operator, c)
}

// convictOne gives ErrConflict if no verdict stands.
func (r *Roster) convictOne(ctx context.Context, writer int, c conviction) (fault.Cause, error) {
	causes, err := r.convict(ctx, writer, []conviction{c})
	switch {
	case err != nil:
		return 0, err
	case causes[0] == 0:
		return 0, ErrConflict
	}
	return causes[0], nil
}

func (r *Roster) convict(ctx context.Context, writer int, convictions []conviction) ([]fault.Cause, error) {
	// etcd refuses a transaction that puts a key twice.
	stands := make(map[int]fault.Cause, len(convictions))
	distinct := slices.DeleteFunc(slices.Clone(convictions), func(c conviction) bool {
		_, repeated := stands[c.Member]
		stands[c.Member] = 0
		return repeated
	})
	for batch := range slices.Chunk(distinct, verdictsPerTxn) {
		if err := r.convictBatch(ctx, writer, batch, stands); err != nil {
			return nil, err
		}
	}
	causes := make([]fault.Cause, len(convictions))
	for i, c := range convictions {
		causes[i] = stands[c.Member]
	}
	return causes, nil
}

// convictOp writes a verdict or, failing that, reads the one that stands.
func (r *Roster) convictOp(c conviction) clientv3.Op {
	key := r.keys.verdict(c.Member)
	writes := append([]clientv3.Op{r.put(key, c.Cause.String()), clientv3.OpDelete(r.keys.lease(c.Member))}, c.also...)
	guards, reads := slices.Concat(c.guards, []clientv3.Cmp{absent(key)}), []clientv3.Op{clientv3.OpGet(key)}
	if c.Member >= r.Size {
		slot := r.keys.spare(c.Member) // which goes with the verdict when the spare is forgotten
		guards, reads = append(guards, present(slot)), append(reads, clientv3.OpGet(slot, clientv3.WithCountOnly()))
		writes = append(writes, clientv3.OpDelete(r.keys.card(c.Member)))
	}
	return clientv3.OpTxn(guards, writes, reads)
}

func (r *Roster) convictBatch(ctx context.Context, writer int, batch []conviction, stands map[int]fault.Cause) error {
	var ops []clientv3.Op
	for _, c := range batch {
		ops = append(ops, r.convictOp(c))
	}
	replies, err := r.commit(ctx, writer, append(ops, when([]clientv3.Cmp{absent(r.keys.formed())}, r.count(slotsDir)))...)
	if err != nil {
		return err
	}
	for i, c := range batch {
		if outcome := replies[i].GetResponseTxn(); outcome.Succeeded {
			stands[c.Member] = c.Cause
		} else if earlier := outcome.Responses[0]; countOf(earlier) > 0 {
			stands[c.Member] = parseCause(valueOf(earlier))
		} else if c.Member >= r.Size && countOf(outcome.Responses[1]) == 0 {
			stands[c.Member] = fault.ForgottenCause
		}
	}
	// A convict may have filled the last slot and died before it could form the job.
	if unformed := replies[len(batch)].GetResponseTxn(); unformed.Succeeded && countOf(unformed.Responses[0]) >= r.Size {
		return r.markFormed(ctx)
	}
	return nil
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
