package resilient

import (
	"fmt"
	"slices"
	"testing"
)

// A stage is how far a rank has come in a Save, or in a Load that restores, when the call is cut short.
type stage int

const (
	entered   stage = iota
	surveyed        // it has dropped the version that does not stand
	filled          // it has its share of the new version too
	committed       // it has passed the barrier, and dropped the old version
	stages
)

// A model is the ranks' stores, with versions that hold no data.
type model struct {
	stores []store
	epoch  int
	// floor is the epoch of the last version that some rank has taken for the checkpoint.
	floor   int
	history string
}

func (m model) currentVersion() versionID {
	var s survey
	for i := range m.stores {
		s = append(s, &report{standing: standing{fresh: m.stores[i].fresh, since: m.stores[i].since, holdings: m.stores[i].holdings()}})
	}
	return s.currentVersion(m.epoch)
}

// after runs one call as far as each rank comes, and then puts a replacement in the victim's place.
func (m model) after(reached []stage, victim int) model {
	next := model{make([]store, len(m.stores)), m.epoch + 1, m.floor, fmt.Sprintln(m.history, reached, "and death of", victim)}
	stands, drafted := m.currentVersion(), versionID{m.epoch, 1}
	for rank, stage := range reached {
		s := &next.stores[rank]
		s.fresh, s.since, s.versions = m.stores[rank].fresh, m.stores[rank].since, m.stores[rank].versions
		if stage >= surveyed {
			s.keepOnly(stands)
			next.floor = max(next.floor, stands.epoch)
		}
		if stage >= filled {
			s.versions = append(s.versions, &version{id: drafted})
		}
		if stage == committed {
			s.keepOnly(drafted)
			next.floor = drafted.epoch
		}
	}
	next.stores[victim] = store{fresh: true, since: next.epoch}
	return next
}

func (m model) check(t *testing.T) {
	stands := m.currentVersion()
	for rank := range m.stores {
		s := &m.stores[rank]
		// A rank that has been through no survey has nothing, which is the zero version.
		blank := len(s.versions) == 0 && stands == versionID{}
		if stands.epoch < m.floor || (!s.fresh || stands.epoch >= s.since && stands.sequence > 0) && !blank && !slices.ContainsFunc(s.versions, func(v *version) bool { return v.id == stands }) {
			t.Fatalf("version %v stands, which is out of date or which rank %d has dropped, after\n%s", stands, rank, m.history)
		}
	}
}

// Rank 1 alone misses the second Save. Rank 2 alone hears that it does not count, and then rank 1 dies.
func TestAVersionThatOneRankHasDroppedDoesNotStand(t *testing.T) {
	m := model{stores: make([]store, 4), epoch: 1}.
		after([]stage{committed, committed, committed, committed}, 3).
		after([]stage{filled, surveyed, filled, filled}, 3).
		after([]stage{entered, entered, filled, entered}, 1)
	if got, want := m.currentVersion(), (versionID{1, 1}); got != want {
		t.Errorf("version %v stands, want %v", got, want)
	}
}

// The replacement of rank 2 hears no survey, and so never gets its share of the version that the others fill.
func TestAVersionThatAReplacementHasMissedDoesNotStand(t *testing.T) {
	m := model{stores: make([]store, 3), epoch: 1}.
		after([]stage{committed, committed, committed}, 2).
		after([]stage{filled, filled, entered}, 1)
	if got, want := m.currentVersion(), (versionID{1, 1}); got != want {
		t.Errorf("version %v stands, want %v", got, want)
	}
}

func TestTheVersionThatStandsIsKeptByAllHoweverCallsAreCutShort(t *testing.T) {
	const ranks, calls = 3, 2
	var cuts [][]stage
	for i := range stages * stages * stages {
		reached := []stage{i % stages, i / stages % stages, i / stages / stages}
		if slices.Max(reached) < committed || slices.Min(reached) >= filled {
			cuts = append(cuts, reached)
		}
	}
	var explore func(m model, left int)
	explore = func(m model, left int) {
		if m.check(t); left == 0 {
			return
		}
		for _, reached := range cuts {
			for victim := range ranks {
				explore(m.after(reached, victim), left-1)
			}
		}
	}
	explore(model{stores: make([]store, ranks), epoch: 1}, calls)
	explore(model{stores: []store{{fresh: true, since: 1}, {fresh: true, since: 1}, {fresh: true, since: 1}}, epoch: 1}, calls)
}
