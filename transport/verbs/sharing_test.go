//go:build verbs

package verbs

import (
	"errors"
	"testing"

	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/conformance"
)

// These need the devices of the lab. Most make the pool small, so that a few links exhaust it.

func portOf(t transport.Transport) *port { return t.(*verbs).ports[0] }

func (e *end) hasSet() bool { return e.Link.(*link).large.Region != nil }

// notReady counts the messages that have found no receive.
func (s *star) notReady() (n int) {
	for _, device := range []string{"rxe_a0", "rxe_b0"} {
		n += s.numberAfter("/sys/class/infiniband/"+device+"/ports/1/hw_counters/send_rnr_err", "")
	}
	return n
}

// spendCredit sends to an end that is not polled, until all that fits has arrived and a draft waits behind it.
func (s *star) spendCredit(e *end) {
	l := e.Link.(*link)
	s.until("the credit to run out", func() bool {
		e.flood()
		e.Poll()
		s.must(e.broken)
		return !l.flow.HasCredit() && l.sending.Len() == 0 && l.draft != nil
	})
}

// join starts a link as the engine does.
func (s *star) join(e *end, poller *poll.Poller, pollLink func() bool) nic.PollSet {
	set, err := nic.SetMemberOf(e.Link).Join(poller, pollLink)
	s.must(errors.Join(err, e.Start(poller, e), e.far.Start(s.poller, e.far)))
	return set
}

func TestALinkWithNothingFromThePoolConforms(t *testing.T) {
	dials := false
	conformance.Subject{
		Open: func() (transport.Transport, error) {
			dials = !dials
			opened, err := openDevice(map[bool]string{true: "rxe_a0", false: "rxe_b0"}[dials])
			if err == nil {
				portOf(opened).blocks = 0
			}
			return opened, err
		},
		Has:            conformance.Parks | conformance.Lends | conformance.Queues,
		BreaksOnDenial: true,
	}.Run(t)
}

func TestFrozenPeersThatHoldThePoolStallNobody(t *testing.T) {
	s := newStar(t)
	portOf(s.centre).blocks = 1
	before := s.notReady()
	frozen, live := s.links(largeSends+1), s.links(2)
	pool := &portOf(s.centre).hub.pool
	for _, e := range frozen {
		s.spendCredit(e)
	}
	if len(pool.sends.free)+len(pool.receives.free) > 0 {
		t.Fatal("the pool is not empty, so nothing is tested")
	}
	s.exchange(12, live...)
	s.exchange(2, frozen...)
	if n := s.notReady() - before; n > 0 {
		t.Errorf("%d messages found no receive", n)
	}
}

func TestFloodingPeersAlwaysFindAReceiveAtAFrozenPort(t *testing.T) {
	s := newStar(t)
	portOf(s.centre).blocks = 1
	before := s.notReady()
	links := s.links(6)
	for _, e := range links {
		s.spendCredit(e.far)
	}
	// What the others have sent stays undelivered meanwhile.
	s.exchange(8, links[5])
	s.exchange(1, links...)
	if n := s.notReady() - before; n > 0 {
		t.Errorf("%d messages found no receive", n)
	}
}

func TestABusyLinkGetsTheBuffersOfAnIdleOne(t *testing.T) {
	s := newStar(t)
	portOf(s.centre).blocks = 2
	links := s.links(3)
	frozen, idle, busy := links[0], links[1], links[2]
	for range 2 {
		if !frozen.hasSet() || !idle.hasSet() || busy.hasSet() {
			t.Fatal("the sets are not where the test needs them")
		}
		s.until("the set to move", func() bool {
			s.exchange(1, busy)
			frozen.Poll()
			idle.Poll()
			idle.far.Poll()
			return busy.hasSet()
		})
		s.exchange(8, busy)
		idle, busy = busy, idle
	}
	s.exchange(4, links...)
}

func TestALinkThatEndsInMidFlightLeavesNothingBehind(t *testing.T) {
	const blocks = 2
	s := newStar(t)
	portOf(s.centre).blocks = blocks
	lasting := s.links(1)[0]
	h := portOf(s.centre).hub
	for round := range 8 {
		e := s.links(1)[0]
		s.exchange(round%3, e, lasting)
		region, loan := e.far.Traits().Lender.Lend(make([]byte, stagingSize), false, transport.Region{})
		s.must(nic.QueueOf(e.Link).Post(nic.Work{Local: make([]byte, stagingSize), Region: region}))
		lasting.far.flood()
		e.flood()
		e.far.flood()
		e.close()
		e.far.close()
		loan.End()
	}
	s.exchange(4, lasting)
	got := [...]int{len(h.pool.receives.free), len(h.pool.holders), len(h.pool.sends.free), len(h.pool.staging.free), len(h.seats), h.queues[0].taken}
	if want := [...]int{blocks - 1, 1, blocks * largeSends, blocks, 1, 1}; got != want {
		t.Errorf("free sets, their holders, free send and staging buffers, seats and places in the queue are %v, not %v", got, want)
	}
}

// The busy link is in the port's second completion queue.
func TestAPollVisitsOnlyTheLinksWithWork(t *testing.T) {
	s := newStar(t)
	var set nic.PollSet
	var last *end
	polled := map[*end]bool{}
	for range firstSeats + 1 {
		e := s.open()
		joined := s.join(e, s.poller, func() bool { polled[e] = true; return e.Poll() })
		if set != nil && joined != set {
			t.Fatal("the links of a port are in different sets")
		}
		set, last = joined, e
	}
	set.Park()
	s.until("silence", func() bool { return !set.Poll() && !s.poller.Dispatch() })
	set.Park()
	clear(polled)
	last.far.send()
	last.far.Flush()
	s.until("a wake-up", s.poller.Dispatch)
	s.until("the frame", func() bool {
		set.Poll()
		last.far.Poll()
		return last.received == 1
	})
	if len(polled) != 1 {
		t.Errorf("%d links were polled for one frame", len(polled))
	}
}

func TestASetIsWokenThoughAnotherTakesItsNotification(t *testing.T) {
	s := newStar(t)
	own, err := poll.New()
	s.must(err)
	t.Cleanup(func() { s.must(own.Close()) })
	sleeper := s.open()
	set := s.join(sleeper, own, sleeper.Poll)
	other := s.open()
	s.join(other, s.poller, other.Poll)
	for range 3 {
		s.until("silence", func() bool { return !set.Poll() && !s.poller.Dispatch() && !own.Dispatch() })
		set.Park()
		sleeper.far.send()
		sleeper.far.Flush()
		s.until("the notification", s.poller.Dispatch)
		s.until("the wake-up", own.Dispatch)
		s.exchange(0, sleeper)
	}
}
