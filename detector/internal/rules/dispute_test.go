package rules

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
)

// readingTestimony returns member 0 of three as it reads the testimony on its dispute with member 2.
func readingTestimony(t *testing.T) (*clock, Order) {
	c := newClock()
	c.Suspected(c.now, 2, false)
	c.Tested(c.now, c.await(t, TestReach), Unreached)
	c.await(t, OpenDispute)
	c.Opened(c.now, 7, nil)
	return c, c.await(t, ReadTestimony)
}

func (c *clock) await(t *testing.T, wanted Action) Order {
	t.Helper()
	o, _ := c.until(wanted, time.Minute)
	if o.Action != wanted {
		t.Fatalf("no order had action %d", wanted)
	}
	return o
}

func againstTheAccused() roster.Hearing {
	said := map[int]roster.Testimony{0: {Accuser: true}, 1: {Accuser: true}, 2: {Accused: true}}
	return roster.Hearing{Revision: 9, Testimonies: said, Failed: map[int]bool{}}
}

func TestADisputeConvictsOnlyIfTheLinkIsStillMissing(t *testing.T) {
	for name, tc := range map[string]struct {
		second Finding
		linked bool
		want   []int
	}{
		"still cut":        {second: Unreached, want: []int{2}},
		"healed":           {second: Reached},
		"could not test":   {second: Untested},
		"linked meanwhile": {second: Unreached, linked: true},
	} {
		c, _ := readingTestimony(t)
		c.Heard(c.now, againstTheAccused(), nil)
		test := c.await(t, TestReach)
		if tc.linked {
			c.Cleared(2)
		}
		c.Tested(c.now, test, tc.second)
		if o, _ := c.until(ConvictLosers, 10*time.Second); !reflect.DeepEqual(o.Losers, tc.want) || tc.want != nil && o.Revision != 9 {
			t.Errorf("%s: got %+v, want the losers %v", name, o, tc.want)
		}
	}
}

func TestAReadThatTimesOutIsRepeatedUntilTheDisputesDeadline(t *testing.T) {
	c, o := readingTestimony(t)
	deadline, reads := c.own.deadline, 0
	for ; o.Action == ReadTestimony; reads++ {
		if o.Deadline.After(deadline) {
			t.Fatalf("read %d may last %v beyond the dispute", reads, o.Deadline.Sub(deadline))
		}
		c.now = o.Deadline
		c.Heard(c.now, roster.Hearing{}, context.DeadlineExceeded)
		o, _ = c.until(ReadTestimony, deadline.Sub(c.start)+time.Second)
	}
	if reads < 3 || c.own.stage != idle {
		t.Errorf("after %d reads the dispute is at stage %d", reads, c.own.stage)
	}
}

func TestAWitnessTestsWhatTheDisputeAsksAndTestifiesOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		dispute roster.Dispute
		found   map[int]Finding // for each member that must be tested
		strict  bool
		want    roster.Testimony
	}{
		"a bystander":          {roster.Dispute{Accuser: 1, Accused: 2, Strict: true}, map[int]Finding{1: Reached, 2: Unreached}, false, roster.Testimony{Accuser: true}},
		"one that is short":    {roster.Dispute{Accuser: 1, Accused: 2}, map[int]Finding{1: Untested, 2: Reached}, false, roster.Testimony{Accused: true, Short: true}},
		"a party, when strict": {roster.Dispute{Accuser: 1, Strict: true}, map[int]Finding{1: Unreached}, true, roster.Testimony{Accused: true}},
		"urgently":             {roster.Dispute{Accuser: 1, Accused: 2, Urgent: true}, map[int]Finding{2: Unreached}, false, roster.Testimony{}},
		"the urgently accused": {roster.Dispute{Accuser: 1, Urgent: true}, nil, false, roster.Testimony{Accused: true}},
	} {
		c := newClock()
		event := roster.Event{Kind: roster.Disputed, Dispute: tc.dispute, Revision: 7}
		c.Learn(c.now, event)
		c.Learn(c.now, event) // facts may be repeated
		var said []roster.Testimony
		tested, dialed := map[int]Finding{}, false
		for orders, _ := c.Next(c.now); len(orders) > 0; orders, _ = c.Next(c.now) {
			for _, o := range orders {
				switch {
				case o.Action == TestReach && o.Strict == tc.strict:
					tested[o.Member] = tc.found[o.Member]
					c.Tested(c.now, o, tc.found[o.Member])
				case o.Action == Testify:
					said = append(said, o.Testimony)
				case o.Action == DialAccuser:
					dialed = true
				default:
					t.Errorf("%s: got %+v", name, o)
				}
			}
		}
		tc.want.Dispute = 7
		if len(said) != 1 || said[0] != tc.want || len(tested) != len(tc.found) || dialed != (tc.dispute.Accused == 0) {
			t.Errorf("%s: tested %v, dialed %v and said %+v, want %+v", name, tested, dialed, said, tc.want)
		}
	}
}

func TestAWaitingSpareDoesNotTestify(t *testing.T) {
	c := newClock()
	c.Machine = New(3, 3, c.ttl, c.now)
	c.SpareArrived(3, false)
	c.SpareWaits(3)
	c.Learn(c.now, roster.Event{Kind: roster.Disputed, Dispute: roster.Dispute{Accused: 1}, Revision: 7})
	if orders, _ := c.Next(c.now); len(orders) > 0 {
		t.Errorf("got %+v", orders)
	}
}
