package scenario

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// mayRetireSome comes before each Save. The notices of a wave go to any set of ranks, at once or one by one.
func (r *run) mayRetireSome(ranks int) {
	if r.waves == r.Waves || !sched.OneIn(2*ranks) {
		return
	}
	r.waves++
	share, spread := sched.Pick(0.2, 0.5, 0.8, 1), sched.Pick(0, 0, time.Millisecond, 100*time.Millisecond)
	for _, k := range r.ranks {
		switch {
		case sched.Float64() >= share:
		case spread == 0:
			k.giveNotice()
		default:
			sched.Schedule(sched.N(spread), k.giveNotice)
		}
	}
}

func (k *rank) giveNotice() {
	if !k.retiring {
		k.logf("%v is to retire", k)
		k.retiring = true
		close(k.retire)
	}
}

// judgeRetirement takes an ErrRetired, which says that the rank's last Save has taken effect.
func (k *rank) judgeRetirement(err error) {
	if !k.retiring || k.latest == nil {
		sched.Fail("lie: %v has retired unasked, or outside an epoch", k)
		return
	}
	k.retired = true
	k.latest.confirm(k.step)
	if !errors.Is(err, resilient.ErrAllRetired) {
		// Until the next Load, the checkpoint is only as safe as the hand-over has made it.
		if len(k.struck) <= k.Faults && sched.OneIn(3) {
			k.strikeWith("kill", sched.Pick(k.latest.members...))
		}
		return
	}
	if slices.ContainsFunc(k.latest.members, func(m *rank) bool { return !m.retiring }) {
		sched.Fail("lie: %v is told that all have retired", k)
	}
	k.store.promise(k.step, "all ranks have retired")
}
