package roster

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Kind says what an Event reports.
type Kind uint8

// The kinds of event.
const (
	Registered      Kind = iota + 1 // Member took Slot
	Formed                          // every rank has a slot
	Expired                         // Member held no lease at Revision
	Restored                        // Member took a new lease at Revision
	Convicted                       // Member has a verdict, for Cause
	Disputed                        // Dispute was opened at Revision
	Arrived                         // Member is a spare, with Slot; a repeat, or one that has failed, may lack its card and process
	Claimed                         // Claim was made
	Forgot                          // Past was written
	StatusRequested                 // somebody wants replies to StatusRequest
	Hailed                          // a process on another host wants to probe the run, or may soon dial its members
	Ended                           // the run has its End
	Resumed                         // the run is told afresh; Revision is that of its latest dispute, and earlier revisions may be void
	Packed                          // a large run's addresses are in the table of Packing
	Lost                            // the record has gone, or belongs to another run
)

// Event is one fact about a run. Facts may be repeated, and those about leases may be out of order.
type Event struct {
	Kind          Kind
	Revision      int64
	Member        int
	Cause         fault.Cause
	Slot          Slot
	End           End
	Dispute       Dispute
	Claim         Claim
	Past          *Past
	Packing       Packing
	StatusRequest clientv3.LeaseID
}

// The reads that follow are paged. They ride out a short outage by themselves, and must not be given the deadline of one call.

// Snapshot reads the whole run, as the events that would lead to its present state. No lease was taken after the last.
func (r *Roster) Snapshot(ctx context.Context) ([]Event, error) {
	k := r.keys
	kvs, revision, err := r.scan(ctx, k.dir(eventsDir), k.dir(leasesDir).names(), k.dir(restorationsDir).names(), k.dir(slotsDir))
	return append(r.eventsOf(kvs), r.expiries(kvs, revision)...), err
}

// History reads the part of the run that ranks watch. Its cost grows with the failures, and not with the job's size.
func (r *Roster) History(ctx context.Context) ([]Event, error) {
	kvs, _, err := r.scan(ctx, r.keys.dir(eventsDir))
	return r.eventsOf(kvs), err
}

// Glimpse is History with one rank's slot, if it has one, and a few others by chance.
func (r *Roster) Glimpse(ctx context.Context, rank int) ([]Event, error) {
	const sample = 4
	slots := r.keys.dir(slotsDir)
	slots.firstOnly = true
	spans := []span{r.keys.dir(eventsDir), only(r.keys.slot(rank)), slots}
	for range sample - 1 {
		slots.from = r.keys.slot(rand.N(r.Size))
		spans = append(spans, slots)
	}
	kvs, _, err := r.scan(ctx, spans...)
	return r.eventsOf(kvs), err
}

// Members reads what a Snapshot has and History lacks: the slots of the ranks, and whose leases have gone.
func (r *Roster) Members(ctx context.Context) ([]Event, error) {
	k := r.keys
	kvs, revision, err := r.scan(ctx, k.dir(slotsDir), k.dir(cardsDir).names(), k.dir(leasesDir).names(), k.dir(verdictsDir).names())
	expiries := r.expiries(kvs, revision)
	slots := slices.DeleteFunc(kvs, func(kv *mvccpb.KeyValue) bool { return !strings.HasPrefix(string(kv.Key), k.run+slotsDir) })
	return append(r.eventsOf(slots), expiries...), err
}

// readCurrent makes the reads at one revision, unless the run has gone.
func (r *Roster) readCurrent(ctx context.Context, reads ...clientv3.Op) (*clientv3.TxnResponse, error) {
	reply, err := r.client.Txn(ctx).If(r.current()).Then(reads...).Commit()
	if err == nil && !reply.Succeeded {
		err = ErrGone
	}
	return reply, err
}

func (r *Roster) eventsOf(kvs []*mvccpb.KeyValue) []Event {
	events := make([]Event, 0, len(kvs))
	for _, kv := range kvs {
		if event, ok := r.written(kv); ok {
			events = append(events, event)
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.Revision, b.Revision) })
	return events
}

// expiries finds the members that have neither a lease nor a verdict. It needs only the names of the keys:
// a vacant slot comes with a verdict, and a vacant spare has no card.
func (r *Roster) expiries(kvs []*mvccpb.KeyValue, revision int64) []Event {
	var registered []int
	accounted := make(map[int]bool)
	for _, kv := range kvs {
		switch dir, member := r.locate(kv); dir {
		case slotsDir, cardsDir:
			registered = append(registered, member)
		case leasesDir, verdictsDir:
			accounted[member] = true
		}
	}
	var events []Event
	for _, member := range registered {
		if !accounted[member] {
			events = append(events, Event{Kind: Expired, Revision: revision, Member: member})
		}
	}
	return events
}

// written interprets a key that was put. It passes over keys that it does not know.
func (r *Roster) written(kv *mvccpb.KeyValue) (Event, bool) {
	event := Event{Revision: kv.ModRevision}
	if string(kv.Key) == r.keys.record {
		event.Kind = Lost
		return event, string(kv.Value) != r.encoded && r.supersedes(kv)
	}
	var err error
	var dir string
	dir, event.Member = r.locate(kv)
	switch dir {
	case slotsDir:
		event.Kind = Registered
		event.Slot, err = decode[Slot](kv.Key, kv.Value)
	case cardsDir, sparesDir:
		event.Kind = Arrived
		event.Slot, err = decode[Slot](kv.Key, kv.Value)
	case claimsDir:
		event.Kind = Claimed
		event.Claim, err = decode[Claim](kv.Key, kv.Value)
	case pastName:
		event.Kind, event.Past = Forgot, new(Past)
		if *event.Past, err = decode[Past](kv.Key, kv.Value); err == nil {
			r.sawPast(event.Past, kv.ModRevision)
		}
	case formedName:
		event.Kind = Formed
	case packedName:
		event.Kind = Packed
		event.Packing, err = decode[Packing](kv.Key, kv.Value)
	case restoredDir, restorationsDir:
		event.Kind = Restored
	case verdictsDir:
		event.Kind, event.Cause = Convicted, parseCause(kv.Value)
	case disputeName:
		event.Kind = Disputed
		event.Dispute, err = decode[Dispute](kv.Key, kv.Value)
	case statusName:
		event.Kind, event.StatusRequest = StatusRequested, clientv3.LeaseID(kv.Lease)
	case hailName:
		event.Kind = Hailed
	case endName:
		event.Kind = Ended
		event.End, err = decode[End](kv.Key, kv.Value)
	}
	r.seenKeys.add(dir, kv)
	return event, event.Kind != 0 && err == nil
}

// deleted interprets a key that went.
func (r *Roster) deleted(kv *mvccpb.KeyValue) (Event, bool) {
	if string(kv.Key) == r.keys.record {
		return Event{Kind: Lost, Revision: kv.ModRevision}, r.supersedes(kv)
	}
	dir, member := r.locate(kv)
	return Event{Kind: Expired, Revision: kv.ModRevision, Member: member}, dir == leasesDir
}

// leased interprets a lease's key that was put.
func (r *Roster) leased(kv *mvccpb.KeyValue) (Event, bool) {
	dir, member := r.locate(kv)
	return Event{Kind: Restored, Revision: kv.ModRevision, Member: member}, dir == leasesDir
}

// supersedes reports whether a change to the record came after this run's. A watch on a member of etcd
// that lags begins in the past, with the records of earlier runs.
func (r *Roster) supersedes(kv *mvccpb.KeyValue) bool { return kv.ModRevision > r.published.Load() }

func (r *Roster) locate(kv *mvccpb.KeyValue) (dir string, member int) {
	name, ours := strings.CutPrefix(string(kv.Key), r.keys.run)
	if !ours {
		return "", 0
	}
	return splitMember(name)
}
