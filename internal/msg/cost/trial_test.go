package cost

import (
	"testing"
	"time"
)

func TestATrialFollowsWhicheverWayIsFaster(t *testing.T) {
	const size, direct = 64 << 10, 6 * time.Microsecond
	var trial Trial
	for _, ring := range []time.Duration{3 * time.Microsecond, 12 * time.Microsecond, 2 * time.Microsecond} {
		const transfers = 20 * trialEvery
		var total time.Duration
		for range transfers {
			by := trial.Choose(size, Split, true)
			took := map[Protocol]time.Duration{Copy: ring, Split: direct}[by]
			trial.Record(size, by, took)
			total += took
		}
		if mean := total / transfers; mean > min(ring, direct)*5/4 {
			t.Errorf("with a ring that takes %v, the mean is %v", ring, mean)
		}
	}
}

func TestADirectCopyMustWinClearly(t *testing.T) {
	const size = 1 << 20
	for ring, want := range map[time.Duration]Protocol{0: Copy, 60 * time.Microsecond: Copy, 90 * time.Microsecond: Split} {
		var trial Trial
		if ring > 0 {
			trial.Record(size, Copy, ring)
			trial.Record(size, Split, 50*time.Microsecond)
		}
		for range trialEvery {
			if got := trial.Choose(size, Split, false); got != want {
				t.Fatalf("with a ring that takes %v, an untimed transfer goes by %v", ring, got)
			}
		}
	}
}
