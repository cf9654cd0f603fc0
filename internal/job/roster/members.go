package roster

import (
	"context"
	"fmt"
	"math/rand/v2"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Applicant is a process that asks for a member number.
type Applicant struct {
	Member int
	Slot   Slot
	Lease  clientv3.LeaseID
}

func (r *Roster) enrol(a Applicant) []clientv3.Op {
	return append(r.fill(a.Member, a.Slot), clientv3.OpPut(r.keys.lease(a.Member), "", clientv3.WithLease(a.Lease)))
}

// fill writes a slot. A large run counts its slots in the version of one key, since etcd visits each key that it counts.
func (r *Roster) fill(rank int, slot Slot) []clientv3.Op {
	ops := []clientv3.Op{r.put(r.keys.slot(rank), encode(slot))}
	if r.Large() {
		ops = append(ops, r.put(r.keys.run+tallyName, ""))
	}
	return ops
}

// tally reads how many slots are filled, which tallied finds in the reply.
func (r *Roster) tally() clientv3.Op {
	if r.Large() {
		return clientv3.OpGet(r.keys.run + tallyName)
	}
	return r.count(slotsDir)
}

func tallied(reply *etcdserverpb.ResponseOp) int {
	if kvs := reply.GetResponseRange().GetKvs(); len(kvs) > 0 {
		return int(kvs[0].Version)
	}
	return countOf(reply)
}

// Register gives the applicant its slot, and forms the job if that was the last one.
// ErrConflict means that the slot is taken or that, unless the caller knows the run to be live,
// none of its members holds a lease.
func (r *Roster) Register(ctx context.Context, a Applicant, knownLive bool) error {
	slot := r.keys.slot(a.Member)
	guards := []clientv3.Cmp{absent(slot)}
	if !knownLive {
		guards = append(guards, present(r.keys.run+leasesDir).WithPrefix())
	}
	replies, err := r.commit(ctx, a.Member, when(guards, r.enrol(a)...), clientv3.OpGet(slot), r.tally())
	switch {
	case err != nil:
		return err
	case string(valueOf(replies[1])) != encode(a.Slot):
		return ErrConflict
	case tallied(replies[2]) >= r.Size:
		return r.markFormed(ctx)
	}
	return nil
}

// markFormed records that every slot is filled. Slots are never emptied, so it needs no guard on them.
func (r *Roster) markFormed(ctx context.Context) error {
	formed := r.keys.formed()
	_, err := r.client.Txn(ctx).If(r.current(), absent(formed)).Then(r.put(formed, "")).Commit()
	return err
}

// Tally returns a number that grows as ranks register. If all have it forms the job, in case the last one died before it
// could. last is what it returned before.
func (r *Roster) Tally(ctx context.Context, last int) (int, error) {
	reply, err := r.readCurrent(ctx, r.tally())
	if err != nil {
		return last, err
	}
	tally := tallied(reply.Responses[0])
	filled := tally
	// Ranks and launchers of the first release keep no tally. So when it stands still, a few of those who wait count.
	if r.Large() && tally == last && rand.N(max(tally, 1)) < SmallJob/8 {
		if reply, err = r.readCurrent(ctx, r.count(slotsDir)); err == nil {
			filled = countOf(reply.Responses[0])
		}
	}
	if filled >= r.Size {
		err = r.markFormed(ctx)
	}
	return tally, err
}

// Missing lists the ranks that have no slot, in pages. If there are none it forms the job, as Tally does.
func (r *Roster) Missing(ctx context.Context) ([]int, error) {
	kvs, _, err := r.scan(ctx, r.keys.dir(slotsDir).names(), only(r.keys.end()).names())
	if err != nil {
		return nil, err
	}
	filled := make(map[string]bool)
	for _, kv := range kvs {
		filled[string(kv.Key)] = true
	}
	if filled[r.keys.end()] {
		return nil, ErrEnded
	}
	var missing []int
	for rank := range r.Size {
		if !filled[r.keys.slot(rank)] {
			missing = append(missing, rank)
		}
	}
	if len(missing) == 0 {
		return nil, r.markFormed(ctx)
	}
	return missing, nil
}

// Slot reads one member's slot.
func (r *Roster) Slot(ctx context.Context, member int) (Slot, error) {
	found, err := r.client.Get(ctx, r.keys.slot(member))
	if err != nil {
		return Slot{}, err
	}
	if len(found.Kvs) == 0 {
		return Slot{}, fmt.Errorf("member %d has no slot", member)
	}
	return decode[Slot](found.Kvs[0].Key, found.Kvs[0].Value)
}

// Neighbour reads one rank's slot: this rank's if it is taken, or else the next in a circle, so that
// ranks which arrive together get different ones. ErrConflict means that there is none.
func (r *Roster) Neighbour(ctx context.Context, rank int) (member int, slot Slot, err error) {
	dir := r.keys.run + slotsDir
	firstFrom := func(key string) clientv3.Op {
		return clientv3.OpGet(key, clientv3.WithRange(clientv3.GetPrefixRangeEnd(dir)), clientv3.WithLimit(1))
	}
	replies, err := r.commit(ctx, Launcher, firstFrom(r.keys.slot(rank)), firstFrom(dir))
	if err != nil {
		return 0, Slot{}, err
	}
	for _, reply := range replies {
		if kvs := reply.GetResponseRange().GetKvs(); len(kvs) > 0 {
			_, member = r.locate(kvs[0])
			slot, err = decode[Slot](kvs[0].Key, kvs[0].Value)
			return member, slot, err
		}
	}
	return 0, Slot{}, ErrConflict
}

// Restore hangs a member's liveness key on a new lease, and tells the others so.
func (r *Roster) Restore(ctx context.Context, member int, lease clientv3.LeaseID) error {
	_, err := r.commit(ctx, member,
		clientv3.OpPut(r.keys.lease(member), "", clientv3.WithLease(lease)),
		r.put(r.keys.restored(member), ""))
	return err
}
