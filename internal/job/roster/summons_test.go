package roster

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

func timedOut(t *testing.T, r *Roster) (members []int, revisions []int64) {
	events, err := r.Snapshot(t.Context())
	want(t, err, nil)
	for _, e := range events {
		if e.Kind == Convicted && e.Cause == fault.HeartbeatTimeout {
			members, revisions = append(members, e.Member), append(revisions, e.Revision)
		}
	}
	slices.Sort(members)
	slices.Sort(revisions)
	return members, slices.Compact(revisions)
}

func TestOneAnswerSparesAllThatWereSummoned(t *testing.T) {
	r, _ := newRun(t, 3, 3)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var answerer sync.WaitGroup
	defer answerer.Wait()
	defer cancel()
	// The first summons precedes the watch, and the second does not.
	for round := range 2 {
		revisions, err := r.Summon(ctx, 0, []int{1, 2})
		want(t, err, nil)
		if round == 0 {
			answerer.Go(func() { r.AnswerSummonses(ctx, 2) })
		}
		for standing := int64(1); standing > 0; time.Sleep(time.Millisecond) {
			found, err := r.client.Get(ctx, r.keys.summons(2))
			want(t, err, nil)
			standing = found.Count
		}
		want(t, r.ConvictSummoned(ctx, 0, []int{1, 2}, revisions), ErrConflict)
	}
	if lost, _ := timedOut(t, r); lost != nil {
		t.Errorf("convicted %v", lost)
	}
}

func TestTheSummonedGoTogetherWhateverAnotherJudgeHasDone(t *testing.T) {
	const size = verdictsPerTxn + 20
	r, _ := newRun(t, size, 2)
	var accused []int
	for member := 2; member < size; member++ {
		accused = append(accused, member)
	}
	revisions, err := r.Summon(t.Context(), 0, accused)
	want(t, err, nil)
	want(t, r.ConvictSummoned(t.Context(), 1, accused[:1], revisions[:1]), nil)
	want(t, r.ConvictSummoned(t.Context(), 0, accused, revisions), nil)
	if lost, transactions := timedOut(t, r); !slices.Equal(lost, accused) || len(transactions) != 3 {
		t.Errorf("convicted %v at the revisions %v", lost, transactions)
	}
	again, err := r.Summon(t.Context(), 0, accused[:1])
	want(t, err, nil)
	left, err := r.client.Do(t.Context(), r.count(summonsDir))
	want(t, err, nil)
	if again[0] != 0 || left.Get().Count != 0 {
		t.Errorf("a convict was summoned at revision %d, and %d summonses are left", again[0], left.Get().Count)
	}
}
