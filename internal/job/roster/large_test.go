package roster

import (
	"slices"
	"testing"
)

func TestARunCanBeReplacedAtTheRevisionOfItsSnapshot(t *testing.T) {
	for _, size := range []int{SmallJob, SmallJob + 1} {
		old, _ := newRun(t, size, 2)
		want(t, old.Restore(t.Context(), 1, grant(t, old)), nil)
		events, err := old.Snapshot(t.Context())
		want(t, err, nil)
		draft, err := Draft(t.Context(), old.client, "job", Record{Size: size})
		want(t, err, nil)
		if err := draft.Publish(t.Context(), &Abandoned{Roster: old, Revision: events[len(events)-1].Revision}, nil); err != nil {
			t.Errorf("replacing a run of %d in which a lease was restored: %v", size, err)
		}
	}
}

func TestASpareThatLosesADisputeLosesItsCard(t *testing.T) {
	r, _ := newRun(t, 2, 2)
	losers := make([]int, convictsPerTxn+1)
	for i := range losers {
		losers[i] = addSpare(t, r)
	}
	want(t, r.ConvictUnreachable(t.Context(), 0, losers, summaryOf(t, r).revision), nil)
	history, err := r.History(t.Context())
	want(t, err, nil)
	if i := slices.IndexFunc(history, func(e Event) bool { return e.Kind == Arrived && e.Slot.Card != nil }); i >= 0 {
		t.Errorf("member %d has kept its card", history[i].Member)
	}
	if failed := summaryOf(t, r).failed; len(failed) != len(losers) {
		t.Errorf("the verdicts are on %v", failed)
	}
}
