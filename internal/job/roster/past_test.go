package roster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"pgregory.net/rapid"

	"github.com/muster-ft/muster/internal/base/fault"
)

func directly(t *testing.T) func(func(context.Context) error) error {
	return func(call func(context.Context) error) error { return call(t.Context()) }
}

func addSpare(t *testing.T, r *Roster) int {
	t.Helper()
	member, err := r.RegisterSpare(Applicant{Slot: Slot{Card: []byte("card"), Asked: r.Size}, Lease: grant(t, r)}, directly(t))
	want(t, err, nil)
	return member
}

func summaryOf(t *testing.T, r *Roster) *summary {
	t.Helper()
	history, err := r.History(t.Context())
	want(t, err, nil)
	return summarise(r.Size, history)
}

// admit adds a spare, which rank 0 claims.
func admit(t *testing.T, r *Roster) int {
	t.Helper()
	member := addSpare(t, r)
	want(t, r.Claim(t.Context(), 0, Claim{Context: uint64(member), Members: []int{0, member}, Spares: []int{member}}, summaryOf(t, r).revision), nil)
	return member
}

// churn has spares admitted and convicted until a Past is due.
func churn(t *testing.T, r *Roster) {
	t.Helper()
	for i := 0; !summaryOf(t, r).due(); i++ {
		if i > 4*Retention(r.Size) {
			t.Fatal("no Past falls due")
		}
		_, err := r.Convict(t.Context(), 0, fault.Verdict{Member: admit(t, r), Cause: fault.Exited})
		want(t, err, nil)
	}
}

// forgetOnce writes the next Past, for which the given members leave receipts.
func forgetOnce(t *testing.T, r *Roster, live ...int) {
	t.Helper()
	churn(t, r)
	want(t, r.Forget(t.Context(), 0), nil)
	for _, member := range live {
		want(t, r.Receive(t.Context(), member, summaryOf(t, r).last.Revision), nil)
	}
}

func keysOfRun(t *testing.T, r *Roster) (names []string) {
	t.Helper()
	found, err := r.client.Get(t.Context(), r.keys.run, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	want(t, err, nil)
	for _, kv := range found.Kvs {
		names = append(names, strings.TrimPrefix(string(kv.Key), r.keys.run))
	}
	return names
}

func retain(t *testing.T, failures int) {
	before := Retention
	Retention = func(int) int { return failures }
	t.Cleanup(func() { Retention = before })
}

func TestAForgottenSpareLeavesNoKeyAndStaysFenced(t *testing.T) {
	retain(t, 2)
	ctx := t.Context()
	r, _ := newRun(t, 1, 1)
	elder, victim := admit(t, r), admit(t, r)
	want(t, r.Restore(ctx, victim, grant(t, r)), nil)
	want(t, r.Testify(ctx, victim, Testimony{}), nil)
	forgetOnce(t, r, 0, elder, victim)
	_, err := r.Convict(ctx, 0, fault.Verdict{Member: victim, Cause: fault.LeaseExpired})
	want(t, err, nil)
	var counts []int
	for range 4 {
		forgetOnce(t, r, 0, elder)
		counts = append(counts, len(keysOfRun(t, r)))
	}
	if counts[3] > counts[1] {
		t.Errorf("the keys grow: %v", counts)
	}

	want(t, r.Restore(ctx, victim, grant(t, r)), fault.ErrFenced)
	want(t, r.Conclude(ctx, End{Aborted: true, Member: victim}), fault.ErrFenced)
	_, err = r.Convict(ctx, victim, fault.Verdict{Member: 0, Cause: fault.Unreachable})
	want(t, err, fault.ErrFenced)
	if cause, err := r.Convict(ctx, Launcher, fault.Verdict{Member: victim, Cause: fault.Exited}); cause != fault.ForgottenCause || err != nil {
		t.Errorf("a second verdict gave %v, %v", cause, err)
	}
	for _, name := range keysOfRun(t, r) {
		if strings.HasSuffix(name, fmt.Sprint("/", victim)) || strings.HasSuffix(name, fmt.Sprintf("/%#x", victim)) {
			t.Errorf("%s is left", name)
		}
	}
	past := summaryOf(t, r).last.Past
	if past.Kept[0] != elder || past.Seats[0] != 1 || past.Launched != past.To-r.Size {
		t.Errorf("the Past is %+v", past)
	}
	if next := addSpare(t, r); next != past.To {
		t.Errorf("after %d numbers, the next is %d", past.To, next)
	}
}

func TestNothingIsDeletedBeforeAllHaveSeenIt(t *testing.T) {
	retain(t, 1)
	r, _ := newRun(t, 2, 2)
	r.Owned = true
	all := []int{0, 1, addSpare(t, r), Launcher}
	for i, slow := range all {
		forgetOnce(t, r, slices.Delete(slices.Clone(all), i, i+1)...)
		churn(t, r)
		before := keysOfRun(t, r)
		want(t, r.Forget(t.Context(), 0), ErrUnreceived)
		if after := keysOfRun(t, r); !slices.Equal(before, after) {
			t.Fatalf("without a receipt from %d, the keys went from %v to %v", slow, before, after)
		}
		want(t, r.Receive(t.Context(), slow, summaryOf(t, r).last.Revision), nil)
	}
}

func TestASlowWriterReusesNoNumberAndRepeatsNoClaim(t *testing.T) {
	retain(t, 0)
	ctx := t.Context()
	r, _ := newRun(t, 1, 1)
	number, countedAt, err := r.nextNumber(ctx)
	want(t, err, nil)
	for range 3 {
		forgetOnce(t, r, 0)
	}
	want(t, r.takeSpareSlot(ctx, Applicant{Member: number, Slot: Slot{Vacant: true}}, countedAt), ErrConflict)
	want(t, r.Claim(ctx, 0, Claim{Context: uint64(number)}, 0), ErrConflict)
}

func TestForgettingIsNotTakenForARestore(t *testing.T) {
	retain(t, 1)
	ctx := t.Context()
	r, _ := newRun(t, 1, 1)
	forgetOnce(t, r, 0)
	backup, err := r.client.Get(ctx, r.keys.past())
	want(t, err, nil)
	sleeper, err := Find(ctx, r.client, "job")
	want(t, err, nil)
	summaryOf(t, sleeper)
	for range 3 {
		forgetOnce(t, r, 0)
	}
	_, _, err = sleeper.reread(ctx, Expiries)
	want(t, err, nil)

	_, err = r.client.Delete(ctx, r.keys.verdict(slices.Max(summaryOf(t, sleeper).failed)))
	want(t, err, nil)
	_, _, err = sleeper.reread(ctx, Expiries)
	want(t, err, errHistoryLost)
	owed := map[string]int64{r.keys.past(): summaryOf(t, r).last.Revision}
	if r.excuseSummed(owed, backup.Kvs); len(owed) == 0 {
		t.Error("an earlier Past stands in for one that has been seen")
	}
}

func TestTheClaimOfALargeCommunicatorIsSmall(t *testing.T) {
	const size = 10_000
	r, _ := newRun(t, 1, 1)
	spare := addSpare(t, r)
	old := make([]int, size)
	for rank := range old {
		old[rank] = 2 * rank
	}
	members := slices.Clone(old)
	members[7] = spare
	want(t, r.Claim(t.Context(), 0, Claim{Context: 1, Members: members, Spares: []int{spare}, Dropped: []int{7}}, summaryOf(t, r).revision), nil)
	e, _ := find(t, r, Claimed)
	if stored := encode(e.Claim); len(stored) > 100 {
		t.Errorf("every member is sent %s", stored)
	}
	atRanks, err := e.Claim.MembersAfter(old)
	want(t, err, nil)
	atSpare, err := r.Roll(t.Context(), spare, &e.Claim)
	want(t, err, nil)
	if !slices.Equal(atRanks, members) || !slices.Equal(atSpare, members) {
		t.Error("the ranks or the spare have other members than were claimed")
	}
	_, err = e.Claim.MembersAfter(old[1:])
	want(t, err, fault.ErrInvalid)
}

func TestAnAbridgedClaimGivesTheSameMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old := rapid.SliceOfNDistinct(rapid.IntRange(0, 999), 2*ListedMembers, 3*ListedMembers, rapid.ID).Draw(t, "old")
		c := Claim{Dropped: rapid.SliceOfNDistinct(rapid.IntRange(0, len(old)-1), 0, 20, rapid.ID).Draw(t, "dropped")}
		slices.Sort(c.Dropped)
		for rank, member := range old {
			if !slices.Contains(c.Dropped, rank) {
				c.Members = append(c.Members, member)
			}
		}
		for spare := range rapid.IntRange(1, 20).Draw(t, "spares") {
			c.Members = slices.Insert(c.Members, rapid.IntRange(0, len(c.Members)).Draw(t, "rank"), 1000+spare)
			c.Spares = append(c.Spares, 1000+spare)
		}
		stored, err := decode[Claim](nil, []byte(encode(c.abridged())))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := stored.MembersAfter(old); stored.Members != nil || !slices.Equal(got, c.Members) {
			t.Fatalf("%+v gives %v (%v), want %v", stored, got, err, c.Members)
		}
	})
}
