package roster

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func want(t *testing.T, got, class error) {
	t.Helper()
	if !errors.Is(got, class) {
		t.Fatalf("got error %v, want %v", got, class)
	}
}

// newRun publishes a run in which the first few ranks have registered.
func newRun(t *testing.T, size, registered int) (*Roster, []Applicant) {
	client, _, err := Connect(t.Context(), etcdtest.Start(t), "job")
	want(t, err, nil)
	t.Cleanup(func() { _ = client.Close() })
	r, err := Draft(t.Context(), client, "job", Record{Size: size})
	want(t, err, nil)
	want(t, r.Publish(t.Context(), nil, nil), nil)
	var applicants []Applicant
	for rank := range registered {
		applicants = append(applicants, Applicant{Member: rank, Slot: Slot{Nonce: "n"}, Lease: grant(t, r)})
		want(t, r.Register(t.Context(), applicants[rank], rank == 0), nil)
	}
	return r, applicants
}

func grant(t *testing.T, r *Roster) clientv3.LeaseID {
	lease, err := r.client.Grant(t.Context(), 600)
	want(t, err, nil)
	return lease.ID
}

func find(t *testing.T, r *Roster, kind Kind) (Event, bool) {
	events, err := r.Snapshot(t.Context())
	want(t, err, nil)
	if i := slices.IndexFunc(events, func(e Event) bool { return e.Kind == kind }); i >= 0 {
		return events[i], true
	}
	return Event{}, false
}

func TestWritesMayBeRepeatedButNotChanged(t *testing.T) {
	r, members := newRun(t, 2, 2)
	want(t, r.Publish(t.Context(), nil, nil), nil)
	want(t, r.Register(t.Context(), members[1], false), nil)
	members[1].Slot.Nonce = "another process"
	want(t, r.Register(t.Context(), members[1], false), ErrConflict)
	want(t, r.Vacate(t.Context(), 1), ErrConflict)

	for _, cause := range []fault.Cause{fault.Left, fault.Exited} {
		stands, err := r.Convict(t.Context(), 0, fault.Verdict{Member: 1, Cause: cause})
		if err != nil || stands != fault.Left {
			t.Fatalf("convicting as %v gave %v, %v", cause, stands, err)
		}
	}
}

func TestManyVerdictsTakeFewTransactions(t *testing.T) {
	r, _ := newRun(t, 250, 0)
	_, err := r.Convict(t.Context(), Launcher, fault.Verdict{Member: 7, Cause: fault.Left})
	want(t, err, nil)
	for range 10 {
		_, err := r.RegisterSpare(Applicant{Lease: grant(t, r)}, func(call func(context.Context) error) error { return call(t.Context()) })
		want(t, err, nil)
	}
	verdicts := []fault.Verdict{{Member: 3, Cause: fault.Evicted}}
	for member := range r.Size + 10 {
		verdicts = append(verdicts, fault.Verdict{Member: member, Cause: fault.Exited})
	}
	causes, err := r.ConvictAll(t.Context(), Launcher, verdicts)
	want(t, err, nil)
	stands := slices.Repeat([]fault.Cause{fault.Exited}, len(verdicts))
	stands[0], stands[1+3], stands[1+7] = fault.Evicted, fault.Evicted, fault.Left
	if !slices.Equal(causes, stands) {
		t.Errorf("the causes that stand are %v", causes)
	}
	history, err := r.History(t.Context())
	want(t, err, nil)
	history = slices.DeleteFunc(history, func(e Event) bool { return e.Kind != Convicted })
	revisions := slices.CompactFunc(slices.Clone(history), func(a, b Event) bool { return a.Revision == b.Revision })
	if len(history) != r.Size+10 || len(revisions) != 1+3 {
		t.Errorf("%d verdicts in %d transactions", len(history), len(revisions))
	}
}

func TestVerdictsNeedStanding(t *testing.T) {
	r, _ := newRun(t, 3, 3)
	convict := func(writer, member int) error {
		_, err := r.Convict(t.Context(), writer, fault.Verdict{Member: member, Cause: fault.Exited})
		return err
	}
	want(t, convict(0, 1), nil)
	want(t, convict(1, 0), fault.Fenced{Cause: fault.Exited})
	want(t, r.Restore(t.Context(), 1, grant(t, r)), fault.ErrFenced)
	want(t, r.Conclude(t.Context(), End{Member: 2}), nil)
	want(t, convict(0, 2), ErrEnded)
	want(t, r.Remove(t.Context()), nil)
	want(t, convict(0, 2), ErrGone)
}

func TestExpiryConvictsOnlyWhileItStands(t *testing.T) {
	r, members := newRun(t, 2, 2)
	expire := func(lease clientv3.LeaseID) int64 {
		reply, err := r.client.Revoke(t.Context(), lease)
		want(t, err, nil)
		return reply.Header.Revision
	}
	convict := func(revision int64, stands fault.Cause) {
		t.Helper()
		if causes, err := r.ConvictExpired(t.Context(), 0, Expiry{Member: 1, Revision: revision}); err != nil || causes[0] != stands {
			t.Fatalf("got %v and %v, want %v", causes, err, stands)
		}
	}
	first := expire(members[1].Lease)
	second := grant(t, r)
	want(t, r.Restore(t.Context(), 1, second), nil)
	convict(first, 0)
	latest := expire(second)
	convict(first, 0)
	if e, ok := find(t, r, Expired); !ok || e.Member != 1 {
		t.Fatalf("the snapshot shows expiry %+v", e)
	}

	expire(members[0].Lease)
	convict(latest, 0)
	want(t, r.Restore(t.Context(), 0, grant(t, r)), nil)
	convict(latest, fault.LeaseExpired)
}

func TestVerdictFormsAJobWhoseLastArrivalDied(t *testing.T) {
	r, _ := newRun(t, 2, 1)
	_, err := r.client.Txn(t.Context()).Then(r.enrol(Applicant{Member: 1, Lease: grant(t, r)})...).Commit()
	want(t, err, nil)
	_, err = r.Convict(t.Context(), 0, fault.Verdict{Member: 1, Cause: fault.Exited})
	want(t, err, nil)
	if _, formed := find(t, r, Formed); !formed {
		t.Fatal("the job has not formed")
	}
}

func TestRunIsReplacedOnlyWithoutNewLeases(t *testing.T) {
	old, members := newRun(t, 2, 1)
	fresh, err := Draft(t.Context(), old.client, "job", Record{Size: 2})
	want(t, err, nil)
	// Revision 1 is from before the member took its lease.
	abandoned := &Abandoned{Roster: old, Revision: 1}
	want(t, fresh.Publish(t.Context(), abandoned, nil), ErrConflict)
	want(t, etcdclient.Revoke(t.Context(), old.client, members[0].Lease), nil)
	want(t, old.Register(t.Context(), Applicant{Member: 1, Lease: grant(t, old)}, false), ErrConflict)
	want(t, fresh.Publish(t.Context(), abandoned, nil), nil)

	want(t, old.Remove(t.Context()), nil)
	all, err := old.client.Get(t.Context(), rootPrefix, clientv3.WithPrefix())
	want(t, err, nil)
	if len(all.Kvs) != 1 || string(all.Kvs[0].Value) != fresh.encoded {
		t.Fatalf("etcd has %d keys, want only the new record", len(all.Kvs))
	}
}

func TestRunIsNotReplacedOnceItHasClaimedASpare(t *testing.T) {
	old, _ := newRun(t, 1, 1)
	events, err := old.Snapshot(t.Context())
	want(t, err, nil)
	abandoned := &Abandoned{Roster: old, Revision: events[len(events)-1].Revision}
	want(t, old.Claim(t.Context(), 0, Claim{Context: 7, Members: []int{0, 1}, Spares: []int{1}}, abandoned.Revision), nil)
	fresh, err := Draft(t.Context(), old.client, "job", Record{Size: 1})
	want(t, err, nil)
	want(t, fresh.Publish(t.Context(), abandoned, nil), ErrConflict)
}

func TestForeignRecordIsAnError(t *testing.T) {
	r, _ := newRun(t, 1, 0)
	for _, value := range []string{"text", `{"size":1}`} {
		_, err := r.client.Put(t.Context(), r.keys.record, value)
		want(t, err, nil)
		if _, err := Find(t.Context(), r.client, "job"); err == nil {
			t.Errorf("%s passed for a record", value)
		}
	}
}

func TestAStatusRequestEndsWithItsContextsError(t *testing.T) {
	r, _ := newRun(t, 1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	requests := r.client.Watch(ctx, r.keys.run+statusName, clientv3.WithRev(1))
	go func() {
		<-requests
		cancel()
	}()
	want(t, r.RequestStatus(ctx, time.Minute, func(int, []byte) bool { return true }), context.Canceled)
}
