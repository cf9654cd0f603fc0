// Package relay decides whom a member of a large job tells of verdicts. It is a state machine with no clock, socket
// or goroutine.
//
// Every verdict goes to the next live member round the ring, so all learn it, given that each learns of its successor's
// death. One that did not come from etcd also goes over a few of the links that exist, which is what makes it fast.
// Only if etcd then stays silent are links made for it, along a binomial graph, which passes deaths that nobody has seen.
package relay

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Host is what a member knows of its job.
type Host interface {
	// Successor returns the next live member round the ring, which may be this one.
	Successor() int
	// Ring lists the members in rising order, with those that have failed.
	Ring() []int
	Failed(member int) bool
	// Contacts lists the live members to which this one has a link.
	Contacts() []int
	// Verdicts returns all that are known.
	Verdicts() []fault.Verdict
	// Tell sends verdicts to a member, over a new link if need be.
	Tell(member int, verdicts []fault.Verdict)
}

// Nobody is the informant of a verdict that no member has relayed.
const Nobody = -1

// Relay is one member's part.
type Relay struct {
	host      Host
	self      int
	successor int // that has been told every verdict but those in batch and recorded
	batch     []news
	// recorded have come from etcd, and wait for a Tick. Sent at once they would overtake the successor's own watch,
	// and it would spread them as news.
	recorded []fault.Verdict
	// fresh and aged are the verdicts that etcd has yet to show, by member. An aged one has seen a Tick.
	fresh, aged map[int]fault.Verdict
}

type news struct {
	fault.Verdict
	informant int
}

// New returns a member's Relay.
func New(host Host, self int) *Relay {
	return &Relay{host: host, self: self, successor: Nobody, fresh: map[int]fault.Verdict{}}
}

// Learn takes a new verdict. recorded says that it has come from etcd.
func (r *Relay) Learn(v fault.Verdict, informant int, recorded bool) {
	if recorded {
		r.recorded = append(r.recorded, v)
	} else {
		r.batch, r.fresh[v.Member] = append(r.batch, news{v, informant}), v
	}
}

// Recorded notes that etcd has the verdict on a member.
func (r *Relay) Recorded(member int) {
	delete(r.fresh, member)
	delete(r.aged, member)
}

// Flush sends the batch, in one message to each member that is told. It reports whether there was any.
func (r *Relay) Flush() bool {
	batch := r.batch
	r.batch = nil
	if batch == nil {
		return false
	}
	r.tellSuccessor(newsFor(r.successor, batch))
	for _, member := range r.spread(r.host.Contacts()) {
		if member != r.successor {
			r.tell(member, newsFor(member, batch))
		}
	}
	return true
}

func newsFor(member int, batch []news) (verdicts []fault.Verdict) {
	for _, n := range batch {
		if n.informant != member {
			verdicts = append(verdicts, n.Verdict)
		}
	}
	return verdicts
}

// tellSuccessor tells a new one of every verdict, since the last may have died before it passed them on.
func (r *Relay) tellSuccessor(verdicts []fault.Verdict) {
	if next := r.host.Successor(); next != r.successor {
		r.successor, r.recorded, verdicts = next, nil, r.host.Verdicts()
	}
	r.tell(r.successor, verdicts)
}

func (r *Relay) tell(member int, verdicts []fault.Verdict) {
	if len(verdicts) > 0 && member != r.self {
		r.host.Tell(member, verdicts)
	}
}

// fewContacts is as many as a binomial graph of 65,536 members gives each.
const fewContacts = 32

// spread returns all of a few contacts. Of many it keeps one for each power of two of the distance, on either side.
func (r *Relay) spread(contacts []int) []int {
	if len(contacts) <= fewContacts {
		return contacts
	}
	chosen := map[int]int{}
	for _, member := range contacts {
		if member > r.self {
			chosen[bits.Len(uint(member-r.self))] = member
		} else {
			chosen[-bits.Len(uint(r.self-member))] = member
		}
	}
	contacts = contacts[:0]
	for _, class := range slices.Sorted(maps.Keys(chosen)) {
		contacts = append(contacts, chosen[class])
	}
	return contacts
}

// NeedsTick reports whether a Tick would do anything.
func (r *Relay) NeedsTick() bool { return len(r.recorded)+len(r.fresh)+len(r.aged) > 0 }

// Tick ends a period. The verdicts that have come from etcd go to the successor, in case that cannot reach it. Those
// that etcd has not shown for a whole period go to the members 2, 4, 8 and so on ahead.
func (r *Relay) Tick() {
	if recorded := r.recorded; recorded != nil {
		r.recorded = nil
		r.tellSuccessor(recorded)
	}
	var overdue []fault.Verdict
	for _, member := range slices.Sorted(maps.Keys(r.aged)) {
		overdue = append(overdue, r.aged[member])
	}
	r.aged, r.fresh = r.fresh, map[int]fault.Verdict{}
	if overdue == nil {
		return
	}
	// The failed keep their places, so that a verdict does not move every link.
	ring := r.host.Ring()
	own, _ := slices.BinarySearch(ring, r.self)
	for distance := 2; distance < len(ring); distance *= 2 {
		for step := distance; step < min(2*distance, len(ring)); step++ {
			if member := ring[(own+step)%len(ring)]; !r.host.Failed(member) {
				r.host.Tell(member, overdue)
				break
			}
		}
	}
}
