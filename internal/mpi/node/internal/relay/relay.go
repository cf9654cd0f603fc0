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
	successor int // that has been told every verdict but those in the batch
	batch     []news
	// fresh and aged are the verdicts that etcd has yet to show, by member. An aged one has seen a Tick.
	fresh, aged map[int]fault.Verdict
}

type news struct {
	fault.Verdict
	informant int
	recorded  bool
}

// New returns a member's Relay.
func New(host Host, self int) *Relay {
	return &Relay{host: host, self: self, successor: Nobody, fresh: map[int]fault.Verdict{}}
}

// Learn adds a new verdict to the batch. recorded says that it has come from etcd.
func (r *Relay) Learn(v fault.Verdict, informant int, recorded bool) {
	if r.batch = append(r.batch, news{v, informant, recorded}); !recorded {
		r.fresh[v.Member] = v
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
	if r.batch = nil; batch == nil {
		return false
	}
	if next := r.host.Successor(); next == r.successor {
		r.pass(next, batch)
	} else if r.successor = next; next != r.self {
		r.host.Tell(next, r.host.Verdicts()) // the last successor may have died before it passed them on
	}
	if batch = slices.DeleteFunc(batch, func(n news) bool { return n.recorded }); len(batch) > 0 {
		for _, member := range r.spread(r.host.Contacts()) {
			if member != r.successor {
				r.pass(member, batch)
			}
		}
	}
	return true
}

func (r *Relay) pass(member int, batch []news) {
	var verdicts []fault.Verdict
	for _, n := range batch {
		if n.informant != member {
			verdicts = append(verdicts, n.Verdict)
		}
	}
	if verdicts != nil && member != r.self {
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

// AwaitsEtcd reports whether Tick is needed.
func (r *Relay) AwaitsEtcd() bool { return len(r.fresh)+len(r.aged) > 0 }

// Tick ends a period. The verdicts that etcd has not shown for a whole one go to the members 2, 4, 8 and so on ahead.
func (r *Relay) Tick() {
	var overdue []fault.Verdict
	for _, member := range slices.Sorted(maps.Keys(r.aged)) {
		overdue = append(overdue, r.aged[member])
	}
	if r.aged, r.fresh = r.fresh, map[int]fault.Verdict{}; overdue == nil {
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
