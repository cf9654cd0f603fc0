// Package conformance checks what the PML assumes of a transport. Package transporttest is its public face.
package conformance

import (
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
)

// Subject is a transport under test.
type Subject struct {
	// Open is called for the end that dials, and then for the one that accepts.
	Open func() (transport.Transport, error)
	// Alloc, if set, gives memory that the dialing end shares or keeps registered. The checks of direct
	// access then run on that as well as on the heap.
	Alloc func(t testing.TB, size int) []byte
	// Has lists abilities that the link must have, so that their checks cannot drop out unnoticed.
	Has Abilities
	// BreaksOnDenial is set if an access that a device denies must break the link too.
	BreaksOnDenial bool

	patience time.Duration // for each wait, if not the default
}

// Abilities is a set of things that a link can do.
type Abilities uint8

// The abilities.
const (
	Remote Abilities = 1 << iota // it has two ends
	Parks                        // it is a Parker
	Copies                       // the processor does its gets and puts
	Lends                        // a device does them
	Queues                       // several at once
)

type check struct {
	name  string
	needs Abilities
	run   func(*pair)
}

func (s Subject) checks() []check {
	all := []check{
		{"CardsAndRailsAreNamed", Remote, cardsAndRailsAreNamed},
		{"ListeningWidensAndEnds", Remote, listeningWidensAndEnds},
		{"ConnectionsHaveDeadlines", Remote, connectionsHaveDeadlines},
		{"TraitsAreComplete", 0, traitsAreComplete},
		{"FramesArriveWholeAndInOrder", 0, framesArriveWholeAndInOrder},
		{"ChunksLandAtTheirOffsetsBetweenFrames", 0, chunksLandAtTheirOffsets},
		{"ReleasedDataMayBeOverwritten", 0, releasedDataMayBeOverwritten},
		{"TheSinkMaySend", 0, theSinkMaySend},
		{"AnIdleLinkIsQuiet", 0, anIdleLinkIsQuiet},
		{"ReadyFollowsARefusal", Remote, readyFollowsARefusal(func(*pair) {})},
		{"ReadyFollowsARefusalAndAFlush", Remote, readyFollowsARefusal(flushMeanwhile)},
		{"ReadyFollowsARefusalAndASend", Remote, readyFollowsARefusal(sendMeanwhile)},
		{"ArrivalWakesASleeper", Remote, arrivalWakesASleeper},
		{"ASleeperGetsAWholeBacklog", Remote, aSleeperGetsAWholeBacklog},
		{"RoomWakesAParkedSender", Parks, roomWakesAParkedSender},
		{"AnUnparkedLinkWakesNobody", Parks, anUnparkedLinkWakesNobody},
		{"CloseComesAfterTheFrames", Remote, closeComesAfterTheFrames(0)},
		{"AFarewellComesAfterTheFrames", Remote, closeComesAfterTheFrames(0x21)},
		{"ALinkMayBeClosedUnstarted", Remote, aLinkMayBeClosedUnstarted},
		{"AnAbandonedGetWritesNoMore", Lends, anAbandonedGetWritesNoMore},
		{"AFullQueueEndsInOrder", Queues, aFullQueueEndsInOrder},
		{"SettledGetsWriteNoMore", Queues, settledGetsWriteNoMore},
	}
	all = append(all, memoryChecks("Heap", heap)...)
	if s.Alloc != nil {
		all = append(all, memoryChecks("Allocated", allocated)...)
	}
	return all
}

// Run runs the checks that apply, each on a new link.
func (s Subject) Run(t *testing.T) {
	t.Helper()
	has := s.connect(t).abilities()
	if s.Has&^has != 0 {
		t.Errorf("the link has the abilities %05b, and should have %05b", has, s.Has)
	}
	for _, c := range s.checks() {
		if c.needs&^has == 0 {
			t.Run(c.name, func(t *testing.T) { c.run(s.connect(t)) })
		}
	}
}

func (p *pair) abilities() (has Abilities) {
	if p.a != p.b {
		has |= Remote
	}
	if _, ok := p.a.Link.(transport.Parker); ok {
		has |= Parks
	}
	switch _, direct := p.a.Link.(transport.Direct); {
	case direct && p.a.Traits().Lender != nil:
		has |= Lends
		if nic.QueueOf(p.a.Link) != nil {
			has |= Queues
		}
	case direct && p.a.Traits().Referee != nil:
		has |= Copies
	}
	return has
}
