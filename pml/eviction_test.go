package pml_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// star is some members of which the first, the hub, limits its links.
type star struct {
	t        *testing.T
	hub      *member
	members  []*member
	contexts []*pml.Context
}

func startStar(t *testing.T, members int, rails []string) star {
	s := star{t: t, members: setup{Members: members, Rails: rails}.start(t)}
	s.hub, s.contexts = s.members[0], open(s.members, 1)
	return s
}

func (s star) limit(peers, links int) {
	s.hub.locked(func() { s.hub.Control().LimitLinks(peers, links) })
}

func (s star) send(from, to int, data []byte) (r pml.Request) {
	s.members[from].locked(func() { r = s.contexts[from].Isend(datatype.Slice(data), &p2p.Op{Rank: to}) })
	return r
}

func (s star) receive(from, to int, want []byte) {
	s.t.Helper()
	var r pml.Request
	got := make([]byte, len(want))
	s.members[to].locked(func() { r = s.contexts[to].Irecv(datatype.Slice(got), &p2p.Op{Rank: from}) })
	if _, err := wait(r); err != nil || !bytes.Equal(got, want) {
		s.t.Fatalf("the message from %d to %d differs, or failed: %v", from, to, err)
	}
}

func (s star) pass(from, to int, data []byte) {
	s.t.Helper()
	sent := s.send(from, to, data)
	s.receive(from, to, data)
	_, err := wait(sent)
	check(s.t, err)
}

// use has the hub send to each peer in turn, and wait for the acknowledgement.
func (s star) use(peers ...int) {
	for _, peer := range peers {
		s.pass(0, peer, noise[:8])
		eventually(s.t, "the acknowledgement", func() bool { return s.hub.metric("queue_length", "queue", "unacknowledged") == 0 })
	}
}

func (s star) awaitContacts(want ...int) {
	s.t.Helper()
	eventually(s.t, "the evictions", func() (holds bool) {
		s.hub.locked(func() { holds = slices.Equal(s.hub.Control().Contacts(), want) })
		return holds
	})
}

func (s star) checkNoTrouble() {
	s.t.Helper()
	awaitQuiet(s.t, s.members)
	for i, m := range s.members {
		failovers := m.metric("failovers_total")
		m.locked(func() {
			if failovers > 0 || slices.Contains(m.reaches, fault.Severed) {
				s.t.Errorf("member %d counted %d failovers, and reported %v", i, failovers, m.reaches)
			}
		})
	}
}

func TestThePeersLeastLatelyUsedAreEvictedAndDialedAgain(t *testing.T) {
	s := startStar(t, 5, twoRails[:1])
	s.use(1, 2, 3, 4, 1, 1, 1) // uses are told apart only by the sweeps between them
	s.limit(2, 0)
	s.awaitContacts(1, 4)
	if here, there := s.hub.metric("rail_links", "transport", "tcp"), s.members[2].metric("rail_links", "transport", "tcp"); here != 2 || there != 0 {
		t.Errorf("the hub has %d links, and an evicted peer %d", here, there)
	}
	s.pass(2, 0, noise[:1<<20])
	s.awaitContacts(1, 2)
	s.checkNoTrouble()
}

func TestEachRailCountsAgainstTheLimitOnLinks(t *testing.T) {
	s := startStar(t, 4, twoRails)
	s.use(1, 2, 3)
	eventually(t, "the links", func() bool { return s.hub.metric("rail_links", "transport", "tcp") == 6 })
	s.limit(0, 3)
	s.awaitContacts(3)
	s.checkNoTrouble()
}

func TestPeersThatAreNeededAreNotEvicted(t *testing.T) {
	s := startStar(t, 7, twoRails[:1])
	s.use(1, 2, 3, 4, 5, 6)
	// The hub has pinned 1, and 2 has pinned the hub. The hub has a send for 3. It waits for 4, and 5 waits for it.
	s.hub.locked(func() { s.hub.Control().ConnectLazy(1) })
	s.members[2].locked(func() { s.members[2].Control().ConnectLazy(0) })
	large := s.send(0, 3, noise[:4<<20])
	var waits []<-chan struct{}
	for _, pair := range [][2]int{{0, 4}, {5, 0}} {
		s.members[pair[0]].locked(func() {
			waits = append(waits, s.contexts[pair[0]].Irecv(datatype.Slice(make([]byte, 8)), &p2p.Op{Rank: pair[1]}).Done())
		})
	}
	awaitAcks := func() bool { return s.hub.metric("queue_length", "queue", "unacknowledged") == 0 }
	eventually(t, "the acknowledgement", awaitAcks)
	s.use(6)
	s.limit(1, 0)
	s.awaitContacts(1, 2, 3, 4, 5)
	// Another round gives a wrong eviction the time to happen.
	s.use(6)
	s.awaitContacts(1, 2, 3, 4, 5)
	if n := s.hub.metric("link_evictions_total"); n != 2 {
		t.Errorf("there were %d evictions", n)
	}
	s.receive(0, 3, noise[:4<<20])
	for _, r := range []pml.Request{large, s.send(4, 0, noise[:8]), s.send(0, 5, noise[:8])} {
		_, err := wait(r)
		check(t, err)
	}
	for _, done := range waits {
		<-done
	}
}

func TestAPeerThatDeclinedIsAskedAgain(t *testing.T) {
	s := startStar(t, 3, twoRails[:1])
	s.use(1, 2)
	s.hub.locked(func() { s.hub.Control().ConnectLazy(2) })
	var r pml.Request
	s.members[1].locked(func() {
		r = s.contexts[1].Irecv(datatype.Slice(make([]byte, 8)), &p2p.Op{Rank: 0})
		r.Done()
	})
	s.limit(1, 0)
	eventually(t, "the refusal", func() (kept bool) {
		s.hub.locked(func() { kept = s.hub.KeepsLinksTo(1) })
		return kept
	})
	s.members[1].locked(func() { r.Cancel() })
	s.awaitContacts(2)
	_, _ = wait(r) // it was canceled
	s.checkNoTrouble()
}

func TestPeersThatMustStayAreNarrowedToOneLink(t *testing.T) {
	s := startStar(t, 3, twoRails)
	s.use(1, 2)
	links := func(m *member) int { return m.metric("rail_links", "transport", "tcp") }
	eventually(t, "the links", func() bool { return links(s.hub) == 4 })
	// 1 waits for the hub, and 2 has a send that the hub has not matched.
	var waiting pml.Request
	s.members[1].locked(func() {
		waiting = s.contexts[1].Irecv(datatype.Slice(make([]byte, 8)), &p2p.Op{Rank: 0})
		waiting.Done()
	})
	large := s.send(2, 0, noise[:4<<20])
	s.limit(0, 2)
	eventually(t, "one link each", func() bool { return links(s.hub) == 2 && links(s.members[1]) == 1 && links(s.members[2]) == 1 })
	s.limit(0, 0)
	s.receive(2, 0, noise[:4<<20])
	for _, r := range []pml.Request{large, s.send(0, 1, noise[:8]), waiting} {
		_, err := wait(r)
		check(t, err)
	}
	if s.checkNoTrouble(); links(s.hub) != 2 {
		t.Errorf("the hub has %d links again", links(s.hub))
	}
	// An eviction ends the narrowing.
	s.limit(1, 0)
	eventually(t, "an eviction", func() bool { return links(s.hub) <= 1 })
	s.limit(0, 0)
	s.use(1, 2)
	eventually(t, "both rails", func() bool { return links(s.hub) >= 3 })
}

func TestAFrozenPeerIsPassedOverAndClosesWhenItWakes(t *testing.T) {
	s := startStar(t, 4, twoRails[:1])
	s.use(1, 2, 3)
	var crossing pml.Request
	s.members[1].locked(func() {
		s.limit(2, 0)
		s.awaitContacts(1, 3)
		crossing = s.send(0, 1, noise[:100])
	})
	s.receive(0, 1, noise[:100])
	_, err := wait(crossing)
	check(t, err)
	s.checkNoTrouble()
}

func TestTheDeathOfAnEvictedPeerEndsWhatWaitsForIt(t *testing.T) {
	s := startStar(t, 3, twoRails[:1])
	s.use(1, 2)
	s.limit(1, 0)
	s.awaitContacts(2)
	s.members[1].locked(func() { s.members[1].End(fault.ErrLeft) })
	// Its handshake still answers, and its engine then says that it has left.
	var r pml.Request
	s.hub.locked(func() { r = s.contexts[0].Irecv(datatype.Slice(make([]byte, 8)), &p2p.Op{Rank: 1}) })
	if _, err := wait(r); !errors.Is(err, fault.ErrProcFailed) || errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
}

// The pauses are about as long as an eviction takes, so that messages meet it at every step.
func TestMessagesThatCrossEvictionsArriveOnceAndInOrder(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	s := startStar(t, 9, twoRails)
	s.limit(1, 0)
	type message struct {
		from, to int
		data     []byte
		sent     pml.Request
	}
	var messages []message
	for deadline := time.Now().Add(patience); s.hub.metric("link_evictions_total") < 15; time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("too few evictions")
		}
		m := message{to: 1 + random.IntN(8), data: noise[len(messages):][:1+random.IntN(100)]}
		if random.IntN(2) == 0 {
			m.from, m.to = m.to, m.from
		}
		m.sent = s.send(m.from, m.to, m.data)
		messages = append(messages, m)
	}
	for _, m := range messages {
		s.receive(m.from, m.to, m.data)
		_, err := wait(m.sent)
		check(t, err)
	}
	s.checkNoTrouble()
	for i, m := range s.members {
		if n := m.metric("queue_length", "queue", "unexpected"); n > 0 {
			t.Errorf("member %d has %d messages too many", i, n)
		}
	}
}
