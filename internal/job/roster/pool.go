package roster

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Claim decides who is in a communicator that may take spares. It is written once, and a spare is in
// at most one until it has returned to the pool.
type Claim struct {
	Context uint64 `json:"context"`
	// Members are the communicator's, by rank, and Spares those of them that it admits. Both are empty
	// if it admits nobody.
	Members []int `json:"members,omitempty"`
	Spares  []int `json:"spares,omitempty"`
	// Parents, in the claim of a spawn, is how many members come before the spares, who are a group of their own.
	Parents int `json:"parents,omitempty"`
	// Returned, in a claim that has nothing else, are spares that an earlier one named and did not get.
	Returned []int `json:"returned,omitempty"`
}

// RegisterSpare gives the applicant the next member number, and returns it. A vacant slot takes no
// lease. Each call to etcd goes through step, which may repeat it.
func (r *Roster) RegisterSpare(a Applicant, step func(func(context.Context) error) error) (member int, err error) {
	for err = ErrConflict; errors.Is(err, ErrConflict); {
		err = step(func(ctx context.Context) error {
			replies, err := r.commit(ctx, Launcher, r.count(sparesDir))
			if err == nil {
				a.Member = r.Size + countOf(replies[0])
			}
			return err
		})
		if err == nil {
			err = step(func(ctx context.Context) error { return r.takeSpareSlot(ctx, a) })
		}
	}
	return a.Member, err
}

func (r *Roster) takeSpareSlot(ctx context.Context, a Applicant) error {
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
	replies, err := r.commit(ctx, Launcher, when([]clientv3.Cmp{absent(key)}, ops...), clientv3.OpGet(key))
	if err == nil && string(valueOf(replies[1])) != slot {
		return ErrConflict
	}
	return err
}

// Claim records a claim, unless its context has one already. ErrConflict means that a spare has arrived,
// or another claim been made, since the given revision.
func (r *Roster) Claim(ctx context.Context, writer int, c Claim, since int64) error {
	key := r.keys.claim(c.Context)
	unchanged := clientv3.Compare(clientv3.CreateRevision(r.keys.run+poolDir), "<", since+1).WithPrefix()
	replies, err := r.commit(ctx, writer,
		when([]clientv3.Cmp{absent(key), unchanged}, r.put(key, encode(c))), clientv3.OpGet(key, clientv3.WithCountOnly()))
	if err == nil && countOf(replies[1]) == 0 {
		return ErrConflict
	}
	return err
}
