package rules

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestALastWordConvictsOnlyAfterAFreshTestHasFailed(t *testing.T) {
	c := newClock()
	c.hasEtcd = false // its own trouble is no reason to wait
	c.now = c.now.Add(2 * c.ttl)
	c.HeardLastWord(c.now, 1, 40*time.Millisecond)
	if o := c.await(t, ConfirmDeath); time.Duration(o.Attempts)*o.Period < 80*time.Millisecond {
		t.Errorf("a test of %d times %v is too short for that round trip", o.Attempts, o.Period)
	}
	c.Confirmed(c.now, 1, Untested)
	c.await(t, ConfirmDeath)
	c.Confirmed(c.now, 1, Unreached)
	c.await(t, ConvictDead)
	c.DeadConvicted(c.now, 1, context.DeadlineExceeded)
	c.await(t, ConfirmDeath)
	c.Confirmed(c.now, 1, Reached)
	if o, _ := c.until(ConvictDead, time.Minute); o.Action != 0 || len(c.lastWords) > 0 {
		t.Errorf("after the member has answered: %+v", o)
	}
}

func TestASpareIsWatchedAndWatchesOnlyWhileItIsClaimed(t *testing.T) {
	for self, others := range map[int][]int{0: {1, 2}, 2: {0, 1}} {
		m := New(self, 2, modelTTL, time.Time{})
		m.SpareArrived(2, false)
		for _, claimed := range []bool{false, true, false} {
			want := others
			if claimed {
				m.SpareClaimed(2)
			} else if m.SpareWaits(2); self == 2 {
				want = nil
			} else {
				want = others[:1]
			}
			if got := slices.Sorted(slices.Values(m.Watched())); !slices.Equal(got, want) {
				t.Errorf("member %d, claimed %v: watches %v, want %v", self, claimed, got, want)
			}
		}
	}
}
