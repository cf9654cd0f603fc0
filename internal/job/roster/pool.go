package roster

import (
	"context"
	"errors"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// RegisterSpare gives the applicant the next member number, and returns it. A vacant slot takes no
// lease. Each call to etcd goes through step, which may repeat it.
func (r *Roster) RegisterSpare(a Applicant, step func(func(context.Context) error) error) (member int, err error) {
	for err = ErrConflict; errors.Is(err, ErrConflict); {
		var countedAt int64
		err = step(func(ctx context.Context) (err error) {
			a.Member, countedAt, err = r.nextNumber(ctx)
			return err
		})
		if err == nil {
			err = step(func(ctx context.Context) error { return r.takeSpareSlot(ctx, a, countedAt) })
		}
	}
	return a.Member, err
}

// nextNumber also returns the revision of the key that has it. That key outlasts the spares that are forgotten.
// Programs of the first release do not write it, but forget nobody.
func (r *Roster) nextNumber(ctx context.Context) (member int, countedAt int64, err error) {
	replies, err := r.commit(ctx, Launcher, r.count(sparesDir), clientv3.OpGet(r.keys.run+nextName))
	if err != nil {
		return 0, 0, err
	}
	if kvs := replies[1].GetResponseRange().GetKvs(); len(kvs) > 0 {
		if member, err = strconv.Atoi(string(kvs[0].Value)); err != nil {
			return 0, 0, errChanged("the key that numbers the next spare holds no number")
		}
		countedAt = kvs[0].ModRevision
	}
	return max(member, r.Size+countOf(replies[0])), countedAt, nil
}

func (r *Roster) takeSpareSlot(ctx context.Context, a Applicant, countedAt int64) error {
	if a.Member >= MaxMembers {
		return errors.New("the job has used up its member numbers")
	}
	// The whole slot goes with the spare's verdict, since every later spare reads what stays. Both keys
	// are an Arrived, and the whole one comes first, in a watch and in a read.
	key, slot := r.keys.spare(a.Member), encode(Slot{Vacant: a.Slot.Vacant, Asked: a.Slot.Asked, Spawned: a.Slot.Spawned, Host: a.Slot.Host, Nonce: a.Slot.Nonce})
	ops := []clientv3.Op{r.put(key, slot)}
	if !a.Slot.Vacant {
		ops = []clientv3.Op{
			r.put(r.keys.card(a.Member), encode(a.Slot)), ops[0],
			clientv3.OpPut(r.keys.lease(a.Member), "", clientv3.WithLease(a.Lease)),
		}
	}
	next := r.keys.run + nextName
	free := []clientv3.Cmp{absent(key), writtenAt(next, countedAt)}
	replies, err := r.commit(ctx, Launcher, when(free, append(ops, r.put(next, strconv.Itoa(a.Member+1)))...), clientv3.OpGet(key))
	if err == nil && string(valueOf(replies[1])) != slot {
		return ErrConflict
	}
	return err
}

func (r *Roster) poolUnchanged(since int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(r.keys.run+poolDir), "<", since+1).WithPrefix()
}

func writtenAt(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}
