package rules

import (
	"slices"
	"testing"
	"time"
)

// clock runs a Machine in steps of 10 ms.
type clock struct {
	*Machine
	start, now time.Time
	hasEtcd    bool
}

func newClock() *clock {
	start := time.Unix(1, 0)
	return &clock{Machine: New(0, 3, 3*time.Second, start), start: start, now: start, hasEtcd: true}
}

// until returns the first order of a kind, and how long after the start it came.
func (c *clock) until(wanted Action, limit time.Duration) (Order, time.Duration) {
	for ; c.now.Sub(c.start) < limit; c.now = c.now.Add(10 * time.Millisecond) {
		if c.hasEtcd {
			c.Renewed(c.now)
		}
		orders, _ := c.Next(c.now)
		if i := slices.IndexFunc(orders, func(o Order) bool { return o.Action == wanted }); i >= 0 {
			return orders[i], c.now.Sub(c.start)
		}
	}
	return Order{}, limit
}

func TestLastSurvivorDoesNotLookForPeers(t *testing.T) {
	c := newClock()
	c.hasEtcd = false
	c.convicted(1)
	c.Reported(exited(2), c.now)
	if o, at := c.until(LookForPeers, 2*LeaseGrace); o.Action != 0 {
		t.Fatalf("it looked at %v", at)
	}
}

func TestArbiterWaitsForSilentLinksButNotForSeveredOnes(t *testing.T) {
	c := newClock()
	c.Suspected(c.now, 1, false)
	c.Suspected(c.now, 2, true)
	o, at := c.until(TestReach, time.Minute)
	if o.Member != 2 || !c.own.Urgent || at > 50*time.Millisecond {
		t.Fatalf("first %+v at %v", o, at)
	}
	c.Tested(c.now, o, Reached)
	c.Cleared(2)
	if o, at = c.until(TestReach, time.Minute); o.Member != 1 || c.own.Urgent || at != 1200*time.Millisecond {
		t.Fatalf("then %+v at %v", o, at)
	}
	c.Tested(c.now, o, Reached)
	c.Cleared(1)
	if o, _ = c.until(TestReach, time.Minute); o.Action != 0 {
		t.Fatalf("after the link came back: %+v", o)
	}
}

func TestArbiterDisputesOnlyATTLAfterRegainingEtcd(t *testing.T) {
	c := newClock()
	c.hasEtcd = false
	c.Suspected(c.now.Add(time.Second), 1, false)
	if o, at := c.until(TestReach, 10*time.Second); o.Action != 0 {
		t.Fatalf("without etcd: %+v at %v", o, at)
	}
	c.hasEtcd = true
	if _, at := c.until(TestReach, time.Minute); at != 13*time.Second {
		t.Fatalf("disputed at %v", at)
	}
}

func TestArbiterGivesUpAfterAWholeGraceOfSolitude(t *testing.T) {
	for _, lastPeerAt := range []time.Duration{0, 50 * time.Second} {
		c := newClock()
		c.hasEtcd = false
		for {
			o, at := c.until(LookForPeers, time.Hour)
			if o.Action == 0 {
				t.Fatal("it never gave up")
			}
			if c.Looked(c.now, at <= lastPeerAt) {
				if alone := at - lastPeerAt; alone < LeaseGrace || alone > LeaseGrace+2*c.ttl {
					t.Errorf("it gave up after %v alone", alone)
				}
				break
			}
		}
	}
}
