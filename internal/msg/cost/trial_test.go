package cost

import (
	"testing"
	"time"
)

func TestATrialFollowsWhicheverWayIsFaster(t *testing.T) {
	const size, direct = 64 << 10, 6 * time.Microsecond
	var trial Trial
	for _, ring := range []time.Duration{3 * time.Microsecond, 9 * time.Microsecond, 2 * time.Microsecond} {
		const transfers = 20 * trialEvery
		var total time.Duration
		for range transfers {
			by := trial.Choose(size, Split)
			took := map[Protocol]time.Duration{Copy: ring, Split: direct}[by]
			trial.Record(size, by, took)
			total += took
		}
		if mean := total / transfers; mean > min(ring, direct)*5/4 {
			t.Errorf("with a ring that takes %v, the mean is %v", ring, mean)
		}
	}
}
