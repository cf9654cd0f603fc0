package roster

import "testing"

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
