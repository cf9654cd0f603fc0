package pml_test

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/transport"
)

// duo is two members that have all their links.
type duo struct {
	t        *testing.T
	members  []*member
	contexts []*pml.Context
}

func startDuo(t *testing.T, rails []string) duo {
	d := duo{t: t, members: setup{Members: 2, Rails: rails}.start(t)}
	d.contexts = open(d.members, 1)
	d.begin(0, 8)()
	d.awaitLinks(len(rails))
	d.begin(1, 8)()
	return d
}

func (d duo) awaitLinks(n int) {
	d.t.Helper()
	eventually(d.t, "the links", func() bool { return d.members[0].metric("rail_links", "transport", "tcp") >= n })
}

// begin starts a message to the other member, and returns the function that awaits and checks it.
func (d duo) begin(from, size int) (finish func()) {
	to, got := 1-from, make([]byte, size)
	var send, receive pml.Request
	d.members[to].locked(func() { receive = d.contexts[to].Irecv(datatype.Slice(got), &p2p.Op{Rank: from}) })
	d.members[from].locked(func() { send = d.contexts[from].Isend(datatype.Slice(noise[:size]), &p2p.Op{Rank: to}) })
	return func() {
		d.t.Helper()
		for _, request := range []pml.Request{send, receive} {
			_, err := wait(request)
			check(d.t, err)
		}
		if !bytes.Equal(got, noise[:size]) {
			d.t.Fatal("the message differs")
		}
	}
}

func (d duo) sent(member int, rail string) int {
	return d.members[member].metric("rail_bytes_total", "rail", rail, "direction", "sent")
}

// streamRail finds the rail that a member's small messages take.
func (d duo) streamRail(member int) string {
	const size = 10_000
	before := d.sent(member, twoRails[0])
	if d.begin(member, size)(); d.sent(member, twoRails[0])-before >= size {
		return twoRails[0]
	}
	return twoRails[1]
}

func (d duo) awaitReach(want fault.Reach) {
	d.t.Helper()
	eventually(d.t, "the reach", func() bool { return d.hasReach(want) })
}

func (d duo) hasReach(want fault.Reach) (holds bool) {
	m := d.members[0]
	m.locked(func() { holds = len(m.reaches) > 0 && m.reaches[len(m.reaches)-1] == want })
	return holds
}

func TestAMessageOutlivesItsRailWhichThenRejoins(t *testing.T) {
	for _, rail := range twoRails {
		t.Run(rail, func(t *testing.T) {
			d := startDuo(t, twoRails)
			sender := d.members[0]
			sender.faults.Throttle("", 8<<20)
			finish := d.begin(0, len(noise))
			eventually(t, "chunks on the rail", func() bool { return d.sent(0, rail) > 256<<10 })
			sender.faults.Cut(rail)
			sender.faults.Throttle("", 0)
			finish()
			eventually(t, "the failover", func() bool {
				d.begin(0, 4<<20)()
				return sender.metric("failovers_total", "rail", rail) > 0 && sender.metric("rail_links", "rail", rail) == 0
			})

			sender.faults.Repair()
			before := d.sent(0, rail)
			eventually(t, "chunks on the repaired rail", func() bool {
				d.begin(0, 4<<20)()
				return d.sent(0, rail) > before+1<<20
			})
		})
	}
}

// Otherwise its answer would wait out a second stall after the sender's.
func TestAReceiverFindsItsStreamCutWhileItWaitsForChunks(t *testing.T) {
	d := startDuo(t, twoRails)
	rail, receiver := d.streamRail(1), d.members[1]
	// The sender owes its first chunk for long, and the rest of the message for minutes.
	d.members[0].faults.Throttle("", 64<<10)
	d.begin(0, len(noise))
	eventually(t, "the request for chunks to be acknowledged", func() bool {
		return d.members[0].metric("message_bytes_total", "protocol", "copy") > 0
	})
	receiver.faults.Cut(rail)
	eventually(t, "the receiver's failover", func() bool { return receiver.metric("failovers_total", "rail", rail) > 0 })
}

func TestReachFollowsTheLastRail(t *testing.T) {
	d := startDuo(t, twoRails)
	m := d.members[0]
	d.awaitReach(fault.Linked)

	m.faults.Cut("")
	finish := d.begin(0, 8)
	d.awaitReach(fault.Silent)
	m.faults.Repair()
	finish()
	d.awaitReach(fault.Linked)

	d.awaitLinks(2)
	m.faults.Cut("")
	// Both ends dialed after the repair. A twin that passed before the cut may still come up, and would only fall silent.
	eventually(t, "the reset of the last link", func() bool {
		m.faults.Reset("")
		return d.hasReach(fault.Severed)
	})
	m.faults.Repair()
	d.begin(0, 8)()
	d.awaitReach(fault.Linked)

	m.locked(func() {
		if len(slices.Compact(slices.Clone(m.reaches))) != len(m.reaches) {
			t.Errorf("a reach was reported twice running: %v", m.reaches)
		}
	})
}

// gated is a transport whose incoming connections wait until opened is closed.
type gated struct {
	transport.Transport
	opened <-chan struct{}
}

func (g gated) Listen(wide bool, accept func(net.Conn)) error {
	return g.Transport.Listen(wide, func(conn net.Conn) {
		<-g.opened
		accept(conn)
	})
}

// Member 1's link carries messages, and is dropped for member 0's before member 0 has that.
func TestDialingEachOtherAtOnceIsNoFailover(t *testing.T) {
	mayAccept, accept := context.WithCancel(t.Context())
	defer accept()
	mayTake, take := context.WithCancel(t.Context())
	defer take()
	wrap := func(member int, inner transport.Transport) transport.Transport {
		if member == 0 {
			return inner
		}
		return gated{inner, mayAccept.Done()}
	}
	d := duo{t: t, members: setup{Members: 2, Rails: twoRails[:1], Wrap: wrap}.start(t)}
	d.contexts = open(d.members, 1)
	late := d.members[0]
	late.afterDial = func() { <-mayTake.Done() }
	late.locked(func() { late.Control().Connect(1) })
	d.begin(1, 8)()
	accept()
	eventually(t, "the loss of member 1's link", func() bool { return late.metric("rail_links", "transport", "tcp") == 0 })
	take()
	d.begin(0, 8)()
	d.begin(1, 8)()
	if n := late.metric("failovers_total") + d.members[1].metric("failovers_total"); n > 0 {
		t.Errorf("%d failovers were counted", n)
	}
}

// A member in Init answers the handshake, and takes no link until it has been introduced to its peers.
func TestTheSilentLinksToAMemberInInitAreNoFailovers(t *testing.T) {
	s := setup{Members: 2, Rails: twoRails}
	early, late := s.member(t, 0), s.member(t, 1)
	d := duo{t: t, members: []*member{early, late}}
	d.contexts = open(d.members, 1)
	var dials atomic.Int32
	early.afterDial = func() { dials.Add(1) }
	cards := [][]byte{early.mesh.Card(), late.mesh.Card()}
	check(t, early.mesh.Introduce(0, cards...))
	finish := d.begin(0, 8)
	eventually(t, "the links to be replaced twice", func() bool { return int(dials.Load()) > 2*len(twoRails) })
	if n := early.metric("failovers_total"); n > 0 {
		t.Errorf("%d failovers were counted", n)
	}
	check(t, late.mesh.Introduce(0, cards...))
	finish()
}

func TestTheStreamLeavesARailThatProvesSlow(t *testing.T) {
	d := startDuo(t, twoRails)
	slow := d.streamRail(0)
	d.members[0].faults.Throttle(slow, 2<<20)
	eventually(t, "the stream to move", func() bool {
		d.begin(0, len(noise))()
		return d.streamRail(0) != slow
	})
}
