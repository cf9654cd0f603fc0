package roster

import (
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Past sums up the arrivals and claims that came before it, and says which spares are forgotten. It has a place in
// the order of those events. A member that joins later starts from it.
type Past struct {
	// Forgotten's To is how many member numbers had been given out.
	fault.Forgotten
	// Seats has, for each spare that is kept, the rank that it was admitted as, or Unclaimed.
	Seats []int `json:"seats,omitempty"`
	// Launched counts the spares that a launcher might have started by itself.
	Launched int `json:"launched"`
	// Generation counts the changes in who is admitted: each claim that takes spares, each return, and each Past.
	Generation uint64 `json:"generation"`
}

// Unclaimed is the seat of a spare that no communicator has.
const Unclaimed = -1

// MaxGeneration bounds a Past's Generation.
const MaxGeneration = 4 * MaxMembers

func (p Past) valid() bool {
	return p.From >= 1 && p.From <= p.To && p.To <= MaxMembers && risesWithin(p.Kept, p.From, p.To) &&
		len(p.Seats) == len(p.Kept) && p.Generation < MaxGeneration
}

// Retention returns how many failed spares are remembered, at the least, in a job with so many other members. Forgetting
// costs each member a write and a Past, so it is done once in as many failures. Only tests change it.
var Retention = func(members int) int { return max(16, members) }

// TimeToForget reports whether to write a new Past, given the spares that are not forgotten and the claims since the last.
func TimeToForget(ranks, liveSpares, failedSpares, claims int) bool {
	keep := Retention(ranks + liveSpares)
	return failedSpares > 2*keep || claims > 4*keep
}

// latestPast returns the event of the Past that a read has found, or one with an empty Past at revision zero.
func latestPast(events []Event) Event {
	if i := slices.IndexFunc(events, func(e Event) bool { return e.Kind == Forgot }); i >= 0 {
		return events[i]
	}
	return Event{Past: &Past{}}
}

// SincePast drops from a history the claims that its Past sums up, some of which may have been deleted. Any that
// names the given member stays.
func SincePast(history []Event, member int) []Event {
	past := latestPast(history)
	return slices.DeleteFunc(history, func(e Event) bool {
		return e.Kind == Claimed && e.Revision < past.Revision && !slices.Contains(e.Claim.Spares, member)
	})
}

// summary is what a history says of the spares.
type summary struct {
	ranks  int
	last   Event       // of the latest Past
	next   Past        // but for who is kept
	seats  map[int]int // of those that are not forgotten
	failed []int       // among those, the earliest first
	claims int         // since the latest Past
	// revision is that of the latest arrival, claim or Past.
	revision int64
}

func summarise(ranks int, history []Event) *summary {
	s := &summary{ranks: ranks, last: latestPast(history), seats: map[int]int{}}
	old := s.last.Past
	s.next = Past{Forgotten: fault.Forgotten{From: ranks, To: max(ranks, old.To)}, Launched: old.Launched, Generation: old.Generation + 1}
	for i, member := range old.Kept {
		s.seats[member] = old.Seats[i]
	}
	for _, e := range history {
		switch e.Kind {
		case Arrived, Claimed, Forgot:
			s.revision = max(s.revision, e.Revision)
		}
		switch {
		case e.Kind == Claimed && e.Revision > s.last.Revision:
			s.claimed(&e.Claim)
		case e.Member < ranks || old.Has(e.Member):
		case e.Kind == Arrived:
			s.arrived(e.Member, &e.Slot)
		case e.Kind == Convicted:
			s.failed = append(s.failed, e.Member)
		}
	}
	return s
}

func (s *summary) arrived(member int, slot *Slot) {
	if slot.Vacant {
		s.failed = append(s.failed, member)
	}
	if _, known := s.seats[member]; known {
		return
	}
	s.seats[member], s.next.To = Unclaimed, max(s.next.To, member+1)
	if slot.Asked >= s.ranks && !slot.Spawned {
		s.next.Launched++
	}
}

func (s *summary) claimed(c *Claim) {
	seat := func(member, rank int) {
		if _, known := s.seats[member]; known {
			s.seats[member] = rank
		}
	}
	s.claims++
	s.next.Generation += uint64(min(len(c.Spares), 1) + len(c.Returned))
	for i, member := range c.Spares {
		seat(member, c.RankOf(i))
	}
	for _, member := range c.Returned {
		seat(member, Unclaimed)
	}
}

func (s *summary) liveSpares() int { return len(s.seats) - len(s.failed) }

func (s *summary) due() bool { return TimeToForget(s.ranks, s.liveSpares(), len(s.failed), s.claims) }

// nextPast forgets all but the latest failures.
func (s *summary) nextPast() Past {
	next, kept := s.next, maps.Clone(s.seats)
	for _, member := range s.failed[:max(0, len(s.failed)-Retention(s.ranks+s.liveSpares()))] {
		delete(kept, member)
	}
	next.Kept = slices.Sorted(maps.Keys(kept))
	for _, member := range next.Kept {
		next.Seats = append(next.Seats, kept[member])
	}
	return next
}
