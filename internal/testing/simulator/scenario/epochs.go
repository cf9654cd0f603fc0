package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// ledger is what the referee knows of a job's checkpoints in memory. It has only what the calls have returned.
type ledger struct {
	epochs   []*epochRecord // in the order in which they were first entered
	waves    int            // of retirement, so far
	dataLost bool           // and with reason
}

type epochRecord struct {
	name    string
	members []*rank
	// views are what the ranks were told of the epoch, and loads the steps that they got.
	views []string
	loads []int
	// attempted is the last step whose Save has begun, and held the last that a call has shown to be the checkpoint.
	attempted, held int
	advanced        []*rank // those that have saved a step after another
}

// participant is a rank's own part of the ledger.
type participant struct {
	retire            chan struct{}
	retiring, retired bool
	step              int // that it last loaded, or began to save
	latest            *epochRecord
	barren            int // epochs in a row before that one in which no Save began
}

func (k *rank) enter(e *resilient.Epoch) *epochRecord {
	name, members := nameOf(e.Comm()), membersOf(e.Comm())
	k.decide("epoch on "+name, e.Number(), members, e.Lost())
	i := slices.IndexFunc(k.epochs, func(record *epochRecord) bool { return record.name == name })
	if i < 0 {
		i, k.epochs = len(k.epochs), append(k.epochs, &epochRecord{name: name})
		for _, member := range members {
			k.epochs[i].members = append(k.epochs[i].members, k.members[member])
		}
		if i > 0 && sched.OneIn(3) {
			k.aimAtRecovery(len(members))
		}
	}
	if k.barren++; k.latest == nil || k.latest.attempted > 0 {
		k.barren = 0
	}
	switch {
	case len(members) > max(k.Ranks, k.Config.MaxRanks) || len(members) < k.Config.MinRanks:
		sched.Fail("lie: %v is in an epoch of %d ranks", k, len(members))
	case k.Config.MaxEpochs > 0 && k.barren >= k.Config.MaxEpochs:
		k.accuse("lie: %v goes on after %d epochs that have saved nothing", k, k.barren)
	case slices.ContainsFunc(k.ranks, func(m *rank) bool { return m.retired && slices.Contains(e.Lost(), m.number) }):
		k.accuse("lie: %v is told that %v have failed, of which one has retired", k, e.Lost())
	}
	k.latest = k.epochs[i]
	k.latest.views = append(k.latest.views, fmt.Sprint(e.Number(), members, e.Lost()))
	return k.latest
}

// confirm follows a call that all ranks were in. So they must agree, even those that die later.
func (e *epochRecord) confirm(step int) {
	e.held = max(e.held, step)
	if e.views, e.loads = slices.Compact(e.views), slices.Compact(e.loads); len(e.views) > 1 || len(e.loads) > 1 {
		sched.Fail("two histories: the epoch on %s is seen as %q, and has loaded the steps %v", e.name, e.views, e.loads)
	}
}

// sources returns the epochs whose checkpoint this one may have inherited, and the least step that it can be of.
func (t *epoch) sources() (epochs []*epochRecord, step int) {
	earlier := t.epochs[:slices.Index(t.epochs, t.record)]
	for i, e := range slices.Backward(earlier) {
		if e.held > 0 {
			return earlier[i:], e.held
		}
	}
	if first := slices.IndexFunc(earlier, func(e *epochRecord) bool { return e.attempted > 0 }); first >= 0 {
		return earlier[first:], 0
	}
	return nil, 0
}

// casualties returns the members of an earlier epoch that have not retired, and those of them that have failed.
func (t *epoch) casualties(e *epochRecord) (stayed, failed []*rank) {
	for _, m := range e.members {
		switch {
		case slices.Contains(t.record.members, m):
			stayed = append(stayed, m)
		case m.retired, m.retiring && !m.hasGone(): // its Run may have yet to return
		default:
			stayed, failed = append(stayed, m), append(failed, m)
		}
	}
	return stayed, failed
}

func (k *rank) hasGone() bool { return k.convicted[k] || k.leaving || k.process.Dead() }

// overwhelmed reports more failures than the configuration survives: as many as there are copies, or else all, whether
// one counts ranks, hosts or failure domains.
func (t *epoch) overwhelmed() bool {
	copies := t.Config.Copies
	if t.Config.Parity > 0 {
		copies = t.Config.Parity + 1
	}
	levels := []func(*rank) int{func(m *rank) int { return m.number }, func(m *rank) int { return m.host }, (*rank).domain}
	sources, step := t.sources()
	for _, e := range sources {
		stayed, failed := t.casualties(e)
		if !slices.ContainsFunc(levels, func(unit func(*rank) int) bool { return distinct(failed, unit) < min(copies, distinct(stayed, unit)) }) {
			return true
		}
	}
	// Replacements alone cannot know that there was no checkpoint.
	return step == 0 && !slices.ContainsFunc(t.record.members, func(m *rank) bool { return m.number < t.Ranks })
}

func distinct(ranks []*rank, unit func(*rank) int) int {
	units := map[int]bool{}
	for _, k := range ranks {
		units[unit(k)] = true
	}
	return len(units)
}

func (k *rank) domain() int { return k.host % max(1, k.Domains) }

// judgeLoad takes the step that was loaded, and the one that storage was known to have before.
func (t *epoch) judgeLoad(step, promised int) {
	sources, held := t.sources()
	calm := len(sources) > 0 && !slices.ContainsFunc(sources, func(e *epochRecord) bool {
		_, failed := t.casualties(e)
		return failed != nil
	})
	switch {
	case step < promised:
		sched.Fail("lie: %v has loaded step %d, though step %d was on storage", t.rank, step, promised)
	case step < held && (step == 0 || t.store == nil || !t.overwhelmed()):
		sched.Fail("lie: %v has loaded step %d, after a Save of step %d had succeeded", t.rank, step, held)
	case calm && step != sources[len(sources)-1].attempted:
		sched.Fail("lie: %v has loaded step %d, though the ranks regrouped at step %d and none failed", t.rank, step, sources[len(sources)-1].attempted)
	case step == 0 && t.store != nil && t.store.damaged != storage.ID{}:
		sched.Fail("lie: %v starts afresh, though storage has a damaged version", t.rank)
	}
	t.record.loads = append(t.record.loads, step)
	t.record.confirm(step)
}

// judgeLoss takes an ErrDataLost. stored says that storage had a whole version when the epoch began.
func (t *epoch) judgeLoss(stored bool, err error) {
	_, held := t.sources()
	onlyDamaged := held == 0 && t.store != nil && t.store.damaged != storage.ID{}
	if t.dataLost = true; stored || !onlyDamaged && !t.overwhelmed() {
		sched.Fail("lie: %v has lost a checkpoint that should have survived: %w", t.rank, err)
	}
}

// explains reports that the run has given Run a reason to end with an error, other than the rank's own end.
func (k *rank) explains(err error) bool {
	switch {
	case errors.Is(err, resilient.ErrRetired):
		k.judgeRetirement(err)
		return true
	case errors.Is(err, resilient.ErrDataLost):
		return k.dataLost
	case errors.Is(err, resilient.ErrTooFewRanks):
		return k.count(func(m *rank) bool { return (m.latest != nil || m.number < k.Ranks) && !m.retiring && !m.hasGone() }) < k.Config.MinRanks
	case errors.Is(err, resilient.ErrNoProgress):
		return k.Config.MaxEpochs > 0 && k.barrenEpochs() >= k.Config.MaxEpochs
	case strings.Contains(err.Error(), "ranks have died while running it"):
		return k.count(func(m *rank) bool { return k.convicted[m] }) >= 3
	}
	return k.store.caused(err)
}

func (r *run) count(which func(*rank) bool) (n int) {
	for _, k := range r.ranks {
		if which(k) {
			n++
		}
	}
	return n
}

// barrenEpochs counts those at the end in which no survivor has saved a new step.
func (r *run) barrenEpochs() (n int) {
	for _, e := range slices.Backward(r.epochs) {
		if slices.ContainsFunc(e.advanced, func(m *rank) bool { return !m.hasGone() }) {
			break
		}
		n++
	}
	return n
}
