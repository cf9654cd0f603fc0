package detector

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

func side(members ...int) func(a, b int) bool {
	return func(a, b int) bool { return slices.Contains(members, a) && !slices.Contains(members, b) }
}

func pair(x, y int) func(a, b int) bool { return func(a, b int) bool { return a == x && b == y } }

// suspectAcross does what the ranks' PMLs would if all talked to all.
func suspectAcross(members []*member, apart func(a, b int) bool, severed bool) {
	for a, m := range members {
		for b := range members {
			if apart(a, b) || apart(b, a) {
				reach := fault.Silent
				if severed {
					reach = fault.Severed
				}
				m.Reached(b, reach)
			}
		}
	}
}

func TestBrokenLinksLoseExactlyTheWeakerSide(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		size        int
		apart       func(a, b int) bool
		withoutEtcd []int
		severed     bool
		lost        []int
	}{
		"isolated rank":             {size: 5, apart: side(0), lost: []int{0}},
		"cut pair":                  {size: 5, apart: pair(1, 3), lost: []int{3}},
		"cut pair that was reset":   {size: 3, apart: pair(1, 2), severed: true, lost: []int{2}},
		"split":                     {size: 5, apart: side(0, 1), lost: []int{0, 1}},
		"tie":                       {size: 4, apart: side(1, 2), lost: []int{1, 2}},
		"majority without etcd":     {size: 5, apart: side(3, 4), withoutEtcd: []int{0, 1, 2}, lost: []int{0, 1, 2}},
		"pair with one cut off":     {size: 3, apart: pair(0, 2), withoutEtcd: []int{0}, lost: []int{0}},
		"death with no other proof": {size: 4, apart: side(2), withoutEtcd: []int{2}, severed: true, lost: []int{2}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			members := c.form(tc.size)
			c.cut(tc.apart)
			for _, rank := range tc.withoutEtcd {
				members[rank].cutOff()
			}
			suspectAcross(members, tc.apart, tc.severed)

			for rank, m := range members {
				if slices.Contains(tc.lost, rank) {
					continue
				}
				var lost []int
				eventually(t, "the losers are convicted", func() bool {
					verdicts, _ := m.heard()
					lost = nil
					for _, v := range verdicts {
						lost = append(lost, v.Member)
					}
					return len(lost) >= len(tc.lost)
				})
				if slices.Sort(lost); !slices.Equal(lost, tc.lost) {
					t.Fatalf("member %d heard of %v, want %v", rank, lost, tc.lost)
				}
			}
			for _, rank := range tc.lost {
				members[rank].heal()
				members[rank].wantEnd(t, fault.ErrFenced, "")
			}
			if verdicts := c.keys("/verdicts/"); len(verdicts) != len(tc.lost) {
				t.Errorf("etcd has verdicts %v, want only those of %v", verdicts, tc.lost)
			}
		})
	}
}

func TestMemberThatIsOnlySlowIsNotDisputed(t *testing.T) {
	c := newCluster(t)
	members := c.form(2)
	members[1].set(func() { members[1].silent = true })
	members[0].Reached(1, fault.Severed)
	eventually(t, "it has been probed well past the patience", func() (enough bool) {
		members[1].set(func() { enough = members[1].probes > 6*witnessAttempts })
		return enough
	})
	if keys := c.keys("/dispute"); len(keys) > 0 {
		t.Errorf("a dispute was opened: %v", keys)
	}
}

func TestLinksThatConnectButNeverAnswerAreDisputedAfterTheGrace(t *testing.T) {
	c := newCluster(t)
	members := c.form(3)
	for _, m := range members {
		m.set(func() { m.silent = true })
	}
	members[0].update(func(*judge) { members[0].arbiter.suspected(time.Now().Add(-leaseGrace), 2, false) })
	members[1].wantVerdicts(t, fault.Verdict{Member: 2, Cause: fault.Unreachable})
}

func TestLastSurvivorDoesNotLookForPeers(t *testing.T) {
	c := newClock()
	c.hasEtcd = false
	c.convicted(1)
	c.reported(exited(2), c.now)
	if o, at := c.until(lookForPeers, 2*leaseGrace); o != (order{}) {
		t.Fatalf("it looked at %v", at)
	}
}

func TestRuling(t *testing.T) {
	// Each member's testimony: it reaches the accuse(r), the accuse(d), (b)oth or (n)either; or it
	// is (s)ilent, silent and (e)xpired, or has (f)ailed. Member 0 accuses the last.
	for _, tc := range []struct {
		members      string
		urgent, last bool
		losers       []int
		decided      bool
	}{
		{members: "rrd", losers: []int{2}, decided: true},
		{members: "rdd", losers: []int{0}, decided: true},
		{members: "rbnd", losers: []int{3}, decided: true},
		{members: "rde", losers: []int{0}, decided: true},
		{members: "ree", losers: []int{2}, decided: true},
		{members: "rffd", losers: []int{3}, decided: true},
		{members: "brd", decided: true},
		{members: "rrb", decided: true},
		{members: "rrf", decided: true},
		{members: "srd"},
		{members: "rrrsd"},
		{members: "rrrsd", last: true, losers: []int{4}, decided: true},
		{members: "rsss", last: true, decided: true},
		{members: "rrsd", last: true, decided: true},
		{members: "rnnss", urgent: true, losers: []int{4}, decided: true},
		{members: "rnsss", urgent: true},
		{members: "rnsss", urgent: true, last: true, decided: true},
		{members: "rnnds", urgent: true, decided: true},
		{members: "rnnnd", urgent: true, decided: true},
		{members: "rs", urgent: true, losers: []int{1}, decided: true},
	} {
		h := roster.Hearing{Testimonies: map[int]roster.Testimony{}, Leased: map[int]bool{}, Failed: map[int]bool{}}
		for member, said := range tc.members {
			h.Leased[member], h.Failed[member] = said != 'e' && said != 'f', said == 'f'
			if said != 's' && h.Leased[member] {
				h.Testimonies[member] = roster.Testimony{Accuser: said == 'r' || said == 'b', Accused: said == 'd' || said == 'b'}
			}
		}
		dispute := roster.Dispute{Accused: len(tc.members) - 1, Urgent: tc.urgent}
		if losers, decided := rule(dispute, &h, len(tc.members), tc.last); !slices.Equal(losers, tc.losers) || decided != tc.decided {
			t.Errorf("%+v: got losers %v, settled %v", tc, losers, decided)
		}
	}
}

// clock runs an arbiter in steps of 10 ms.
type clock struct {
	*arbiter
	start, now time.Time
	hasEtcd    bool
}

func newClock() *clock {
	start := time.Unix(1, 0)
	return &clock{arbiter: newArbiter(newJudge(0, 3, 3*time.Second, start)), start: start, now: start, hasEtcd: true}
}

// until returns the first order of a kind, and how long after the start it came.
func (c *clock) until(wanted action, limit time.Duration) (order, time.Duration) {
	for ; c.now.Sub(c.start) < limit; c.now = c.now.Add(10 * time.Millisecond) {
		if c.hasEtcd {
			c.renewed(c.now)
		}
		orders, _ := c.next(c.now)
		if i := slices.IndexFunc(orders, func(o order) bool { return o.action == wanted }); i >= 0 {
			return orders[i], c.now.Sub(c.start)
		}
	}
	return order{}, limit
}

func TestArbiterWaitsForSilentLinksButNotForSeveredOnes(t *testing.T) {
	c := newClock()
	c.suspected(c.now, 1, false)
	c.suspected(c.now, 2, true)
	o, at := c.until(disputeLink, time.Minute)
	if o.member != 2 || !o.urgent || at > 50*time.Millisecond {
		t.Fatalf("first %+v at %v", o, at)
	}
	c.disputeEnded(c.now, o, true)
	c.cleared(2)
	if o, at = c.until(disputeLink, time.Minute); o.member != 1 || o.urgent || at != 1200*time.Millisecond {
		t.Fatalf("then %+v at %v", o, at)
	}
	c.disputeEnded(c.now, o, true)
	c.cleared(1)
	if o, _ = c.until(disputeLink, time.Minute); o != (order{}) {
		t.Fatalf("after the link came back: %+v", o)
	}
}

func TestArbiterDisputesOnlyATTLAfterRegainingEtcd(t *testing.T) {
	c := newClock()
	c.hasEtcd = false
	c.suspected(c.now.Add(time.Second), 1, false)
	if o, at := c.until(disputeLink, 10*time.Second); o != (order{}) {
		t.Fatalf("without etcd: %+v at %v", o, at)
	}
	c.hasEtcd = true
	if _, at := c.until(disputeLink, time.Minute); at != 13*time.Second {
		t.Fatalf("disputed at %v", at)
	}
}

func TestArbiterGivesUpAfterAWholeGraceOfSolitude(t *testing.T) {
	for _, lastPeerAt := range []time.Duration{0, 50 * time.Second} {
		c := newClock()
		c.hasEtcd = false
		for {
			o, at := c.until(lookForPeers, time.Hour)
			if o == (order{}) {
				t.Fatal("it never gave up")
			}
			if c.looked(c.now, at <= lastPeerAt) {
				if alone := at - lastPeerAt; alone < leaseGrace || alone > leaseGrace+2*c.ttl {
					t.Errorf("it gave up after %v alone", alone)
				}
				break
			}
		}
	}
}
