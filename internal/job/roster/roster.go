package roster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// Why a transaction was refused. A convicted writer gets a fault.Fenced instead.
var (
	ErrGone  = errors.New("the job's record was lost")
	ErrEnded = errors.New("the job has ended")
	// ErrConflict means that the keys were not as the caller supposed.
	ErrConflict = errors.New("the job's roster has changed")
)

// Roster is a handle on one run of a job. It is safe for concurrent use.
type Roster struct {
	Record
	client  *clientv3.Client
	keys    keys
	encoded string
	// published is the revision of the record, and zero in a draft.
	published atomic.Int64
	drafted   bool
	seenKeys  seenKeys
	refused   atomic.Pointer[func(error)]
}

// Find returns the job's current run, or nil.
func Find(ctx context.Context, client *clientv3.Client, job string) (*Roster, error) {
	found, err := client.Get(ctx, jobPrefix(job)+recordName)
	if err != nil || len(found.Kvs) == 0 {
		return nil, err
	}
	kv := found.Kvs[0]
	record, err := decode[Record](kv.Key, kv.Value)
	if err != nil {
		return nil, err
	}
	r := &Roster{Record: record, client: client, keys: keysOf(job, record), encoded: string(kv.Value)}
	r.published.Store(kv.ModRevision)
	return r, nil
}

// Draft prepares a new run, which nobody sees until Publish. Remove discards it. It fills in the
// record's run, secret and lease.
func Draft(ctx context.Context, client *clientv3.Client, job string, record Record) (*Roster, error) {
	lease, err := client.Grant(ctx, int64(jobTTL/time.Second))
	if err != nil {
		return nil, cmp.Or(etcdclient.Refusal(err), err)
	}
	record.Run, record.Secret, record.Lease = random(RunIDBytes), random(SecretBytes), lease.ID
	return &Roster{Record: record, client: client, keys: keysOf(job, record), encoded: encode(record), drafted: true}, nil
}

func random(n int) []byte {
	bytes := make([]byte, n)
	_, _ = rand.Read(bytes) // never fails
	return bytes
}

// Abandoned is a run in which, at a revision, no rank that might be alive held a lease. Unclaimed spares may have.
type Abandoned struct {
	*Roster
	Revision int64
}

func (d *Abandoned) unchanged(dir string) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(d.keys.run+dir), "<", d.Revision+1).WithPrefix()
}

// Publish makes a draft the job's current run in place of old, which is nil if there is none.
// The founder, if any, is registered in the same step, so that the run never looks abandoned.
// ErrConflict means that another run came first, or that a member of old has taken a lease or claimed a spare.
func (r *Roster) Publish(ctx context.Context, old *Abandoned, founder *Applicant) error {
	guards := []clientv3.Cmp{absent(r.keys.record)}
	ops := []clientv3.Op{r.put(r.keys.record, r.encoded)}
	if old != nil {
		guards = []clientv3.Cmp{old.current(), old.unchanged(leasesDir), old.unchanged(claimsDir)}
		ops = append(ops, clientv3.OpDelete(old.keys.run, clientv3.WithPrefix()))
	}
	if founder != nil {
		ops = append(ops, r.enrol(*founder)...)
	}
	reply, err := r.client.Txn(ctx).If(guards...).Then(ops...).Else(clientv3.OpGet(r.keys.record)).Commit()
	if err != nil {
		return err
	}
	switch {
	case reply.Succeeded:
		r.published.Store(reply.Header.Revision)
	case string(valueOf(reply.Responses[0])) == r.encoded:
		r.published.Store(reply.Responses[0].GetResponseRange().GetKvs()[0].ModRevision)
	default:
		return ErrConflict
	}
	if old != nil {
		_ = etcdclient.Revoke(ctx, r.client, old.Lease) // it would run out by itself
	}
	if founder != nil && r.Size == 1 {
		return r.markFormed(ctx)
	}
	return nil
}

// Conclude writes the end record, unless the run has one.
func (r *Roster) Conclude(ctx context.Context, end End) error {
	_, err := r.commit(ctx, end.Member, r.put(r.keys.end(), encode(end)))
	return err
}

// Remove deletes the run's keys. It never touches a later run of the same job.
func (r *Roster) Remove(ctx context.Context) error { return r.removeIf(ctx) }

func (r *Roster) removeIf(ctx context.Context, guards ...clientv3.Cmp) error {
	record := when([]clientv3.Cmp{r.current()}, clientv3.OpDelete(r.keys.record))
	rest := clientv3.OpDelete(r.keys.run, clientv3.WithPrefix())
	reply, err := r.client.Txn(ctx).If(guards...).Then(record, rest).Commit()
	if err != nil || !reply.Succeeded {
		return err
	}
	return etcdclient.Revoke(ctx, r.client, r.Lease)
}

// commit applies ops if the run is current and has not ended, and the writer has no verdict.
func (r *Roster) commit(ctx context.Context, writer int, ops ...clientv3.Op) ([]*etcdserverpb.ResponseOp, error) {
	reply, err := r.client.Txn(ctx).
		If(r.mayWrite(writer)...).
		Then(ops...).
		Else(clientv3.OpGet(r.keys.record), clientv3.OpGet(r.keys.verdict(writer)), clientv3.OpGet(r.keys.end()), clientv3.OpGet(r.keys.past())).
		Commit()
	switch {
	case err != nil:
		r.noteWrite(err)
		return nil, err
	case reply.Succeeded:
		return reply.Responses, nil
	case string(valueOf(reply.Responses[0])) != r.encoded:
		return nil, ErrGone
	case countOf(reply.Responses[1]) > 0:
		return nil, fault.Fenced{Cause: parseCause(valueOf(reply.Responses[1]))}
	}
	return nil, r.whyRefused(writer, reply.Responses[2], reply.Responses[3])
}

func (r *Roster) current() clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(r.keys.record), "=", r.encoded)
}

// put writes a key that lasts as long as the run. It is on no lease, since a suspended job renews none.
func (r *Roster) put(key, value string) clientv3.Op { return clientv3.OpPut(key, value) }

func (r *Roster) count(dir string) clientv3.Op {
	return clientv3.OpGet(r.keys.run+dir, clientv3.WithPrefix(), clientv3.WithCountOnly())
}

func when(guards []clientv3.Cmp, ops ...clientv3.Op) clientv3.Op {
	return clientv3.OpTxn(guards, ops, nil)
}

func absent(key string) clientv3.Cmp  { return clientv3.Compare(clientv3.CreateRevision(key), "=", 0) }
func present(key string) clientv3.Cmp { return clientv3.Compare(clientv3.CreateRevision(key), ">", 0) }

func countOf(reply *etcdserverpb.ResponseOp) int { return int(reply.GetResponseRange().GetCount()) }

func valueOf(reply *etcdserverpb.ResponseOp) []byte {
	if kvs := reply.GetResponseRange().GetKvs(); len(kvs) > 0 {
		return kvs[0].Value
	}
	return nil
}
