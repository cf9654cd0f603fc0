package detector

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

// runState is what an outsider can find out about a run.
type runState struct {
	roster     *roster.Roster
	slots      map[int]roster.Slot // of the ranks, and of the spares that have been claimed
	spares     map[int]roster.Slot // claimed or not
	verdicts   map[int]fault.Cause
	leased     map[int]bool
	longestTTL time.Duration
	end        *roster.End
	live       bool
	revision   int64 // of the latest write
}

func newRunState(run *roster.Roster, snapshot []roster.Event) *runState {
	s := &runState{
		roster:   run,
		slots:    make(map[int]roster.Slot),
		spares:   make(map[int]roster.Slot),
		verdicts: make(map[int]fault.Cause),
		leased:   make(map[int]bool),
	}
	// A spare that nobody has claimed keeps no run alive.
	for _, e := range snapshot {
		s.revision = max(s.revision, e.Revision)
		switch e.Kind {
		case roster.Registered:
			s.addSlot(e.Member, e.Slot)
		case roster.Arrived:
			if e.Slot.Card != nil {
				s.spares[e.Member] = e.Slot
			}
		case roster.Claimed:
			for _, member := range e.Claim.Spares {
				s.addSlot(member, s.spares[member])
			}
			for _, member := range e.Claim.Returned {
				delete(s.slots, member)
				delete(s.leased, member)
			}
		case roster.Forgot:
			s.seat(e.Past)
		case roster.Convicted:
			s.verdicts[e.Member] = e.Cause
			delete(s.leased, e.Member)
		case roster.Expired:
			delete(s.leased, e.Member)
		case roster.Ended:
			s.end = &e.End
		}
	}
	return s
}

// seat goes by a Past, since the claims before it may have been deleted.
func (s *runState) seat(past *roster.Past) {
	for i, member := range past.Kept {
		if past.Seats[i] != roster.Unclaimed {
			s.addSlot(member, s.spares[member])
		}
	}
	for member := range s.slots {
		if i, kept := slices.BinarySearch(past.Kept, member); past.Has(member) || kept && past.Seats[i] == roster.Unclaimed {
			delete(s.slots, member)
			delete(s.leased, member)
		}
	}
}

func (s *runState) addSlot(member int, slot roster.Slot) {
	s.slots[member] = slot
	s.longestTTL = max(s.longestTTL, slot.TTL)
	if !s.verdicts[member].Valid() {
		s.leased[member] = true
	}
}

// anyAnswers probes the members that have no verdict, a bounded number at a time.
func (s *runState) anyAnswers(ctx context.Context, probe func(context.Context, roster.Target) error) bool {
	const concurrentProbes = 64
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answered atomic.Bool
	var probes sync.WaitGroup
	room := make(chan struct{}, concurrentProbes)
	for member, slot := range s.slots {
		if s.verdicts[member].Valid() || ctx.Err() != nil {
			continue
		}
		room <- struct{}{}
		probes.Go(func() {
			defer func() { <-room }()
			if answers(ctx, probe, s.roster, member, slot) {
				answered.Store(true)
				cancel()
			}
		})
	}
	probes.Wait()
	return answered.Load()
}

// answers probes a member of a run from outside it.
func answers(ctx context.Context, probe func(context.Context, roster.Target) error, run *roster.Roster, member int, slot roster.Slot) bool {
	ctx, cancel := context.WithTimeout(ctx, rules.ProbeWindow(slot.TTL))
	defer cancel()
	return probe(ctx, roster.Target{Run: runOf(run), From: -1, Member: member, Card: slot.Card, Hail: run.Hail}) == nil
}

// anyMayRenew reports whether a lease is held by a process that is not proved to have gone.
func (s *runState) anyMayRenew() bool {
	for member := range s.leased {
		if !s.slots[member].Process.Gone() {
			return true
		}
	}
	return false
}

// checkJoinable says why a process cannot join this live run, if it cannot.
func (a *joiner) checkJoinable(ctx context.Context, run *runState) error {
	switch {
	case a.Size != run.roster.Size:
		return fault.Invalid("size %d, but the job is running with size %d", a.Size, run.roster.Size)
	case run.slots[a.Rank].Vacant && !a.Spare:
		return fault.Fenced{Cause: run.verdicts[a.Rank]}
	case run.end != nil:
		return a.afterEnd(ctx, run)
	}
	return nil
}
