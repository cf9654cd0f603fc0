package detector

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// leaseGrace is how long a member that answers probes may go without a lease.
const leaseGrace = time.Minute

// judge decides whom to probe and whom to convict. It has no clock, socket or goroutine: its caller
// supplies facts and the time, carries out the orders that next returns, and reports how they went.
type judge struct {
	self, size int
	ttl        time.Duration

	failed      map[int]bool
	restoredAt  map[int]int64 // the revision of each member's latest new lease
	accusations map[int]*accusation
	reports     map[int]*report

	renewedAt time.Time // when etcd last confirmed our own lease
	leaseless bool
	// mayAccuseAt is a TTL after our own last trouble. Whatever kept us from etcd may have kept the
	// accused from it too, and they need that long to show it.
	mayAccuseAt time.Time
}

// accusation is a member's expired lease.
type accusation struct {
	revision int64
	since    time.Time
	due      time.Time // of the next step
	busy     bool      // an order is out
	probedAt time.Time // when the latest probe began
	guilty   bool      // that probe gave grounds to convict
}

// report is a verdict that is already certain, but perhaps not yet in etcd.
type report struct {
	cause fault.Cause
	due   time.Time
	busy  bool
}

type action uint8

const (
	probeAccused   action = iota + 1 // answered by probed
	convictAccused                   // answered by dismissed, or by the verdict
	recordReport                     // answered by the verdict
	disputeLink                      // answered by the arbiter's disputeEnded
	lookForPeers                     // answered by the arbiter's looked
)

// order is a piece of work for the judge's caller.
type order struct {
	action         action
	member         int
	revision       int64       // of the accusation, or of the last dispute
	urgent, strict bool        // of the dispute
	cause          fault.Cause // of the report
}

func newJudge(self, size int, ttl time.Duration, now time.Time) *judge {
	return &judge{
		self: self, size: size, ttl: ttl, renewedAt: now,
		failed:      make(map[int]bool),
		restoredAt:  make(map[int]int64),
		accusations: make(map[int]*accusation),
		reports:     make(map[int]*report),
	}
}

// renewalPeriod lets a lease survive two missed renewals.
func renewalPeriod(ttl time.Duration) time.Duration { return ttl / 4 }

// probeWindow is how long the accused has to answer. With the default TTL, and the half second that
// etcd may take to notice an expiry, a frozen member is convicted within 4.7 s.
func probeWindow(ttl time.Duration) time.Duration { return max(time.Second, ttl*2/5) }

// renewed notes that etcd has confirmed our own lease.
func (j *judge) renewed(now time.Time) {
	if j.outOfTouch(now) {
		j.mayAccuseAt = now.Add(j.ttl)
	}
	j.renewedAt, j.leaseless = now, false
}

// outOfTouch is true when etcd is away, and just after this process was itself frozen or starved.
func (j *judge) outOfTouch(now time.Time) bool {
	return j.leaseless || now.Sub(j.renewedAt) > 2*renewalPeriod(j.ttl)
}

// leaseLost notes that our own lease has gone.
func (j *judge) leaseLost() { j.leaseless = true }

// refused notes that etcd takes no writes. The accused can get no new lease from it either.
func (j *judge) refused(now time.Time) { j.mayAccuseAt = now.Add(j.ttl) }

// forget drops all that rests on etcd's revisions, which a restore may have set back. What still holds is told again.
func (j *judge) forget() {
	clear(j.restoredAt)
	clear(j.accusations)
	for _, r := range j.reports {
		r.busy = false // it may have been written, and then lost
	}
}

// expired notes that a member held no lease at the given revision.
func (j *judge) expired(now time.Time, member int, revision int64) {
	if j.failed[member] || revision <= j.restoredAt[member] {
		return
	}
	if member == j.self {
		j.leaseLost()
		return
	}
	if known := j.accusations[member]; known == nil || known.revision < revision {
		j.accusations[member] = &accusation{revision: revision, since: now, due: now.Add(j.stagger(member))}
	}
}

// stagger is how long we leave an accused member to those that follow it more closely, so that one
// expiry does not bring every member's probe down on a process that is already struggling.
func (j *judge) stagger(accused int) time.Duration {
	ahead := 0
	for step := 1; step < j.size; step++ {
		member := (accused + step) % j.size
		if member == j.self {
			break
		}
		if !j.failed[member] && j.accusations[member] == nil {
			ahead++
		}
	}
	return time.Duration(bits.Len(uint(ahead/4))) * probeWindow(j.ttl) / 2
}

// restored notes that a member took a new lease at the given revision.
func (j *judge) restored(member int, revision int64) {
	j.restoredAt[member] = max(j.restoredAt[member], revision)
	if known := j.accusations[member]; known != nil && known.revision < revision {
		delete(j.accusations, member)
	}
}

// convicted notes that etcd has a member's verdict, and reports whether that is news.
func (j *judge) convicted(member int) bool {
	if j.failed[member] {
		return false
	}
	j.failed[member] = true
	delete(j.accusations, member)
	delete(j.reports, member)
	delete(j.restoredAt, member)
	return true
}

// reported notes a certain verdict, to be recorded if etcd has none when it falls due.
func (j *judge) reported(v fault.Verdict, due time.Time) {
	known := j.reports[v.Member]
	switch {
	case j.failed[v.Member]:
	case known == nil:
		j.reports[v.Member] = &report{cause: v.Cause, due: due}
	case due.Before(known.due):
		known.due = due
	}
}

// unrecorded lists the reported verdicts that etcd is not known to have.
func (j *judge) unrecorded() []fault.Verdict {
	var verdicts []fault.Verdict
	for _, member := range slices.Sorted(maps.Keys(j.reports)) {
		verdicts = append(verdicts, fault.Verdict{Member: member, Cause: j.reports[member].cause})
	}
	return verdicts
}

// probed takes the result of a probeAccused order.
func (j *judge) probed(now time.Time, o order, answered bool) {
	a := j.accusationOf(o)
	if a == nil {
		return
	}
	graceOver := now.Sub(a.since) >= leaseGrace && now.Sub(j.mayAccuseAt) >= leaseGrace
	a.busy, a.guilty, a.due = false, !answered || graceOver, now
	if !a.guilty {
		a.due = now.Add(j.ttl/2 + j.stagger(o.member))
	}
}

// dismissed notes that an order about an accusation came to nothing. It starts again from the probe.
func (j *judge) dismissed(now time.Time, o order) {
	if a := j.accusationOf(o); a != nil {
		a.busy, a.guilty, a.due = false, false, now.Add(renewalPeriod(j.ttl))
	}
}

func (j *judge) accusationOf(o order) *accusation {
	if a := j.accusations[o.member]; a != nil && a.revision == o.revision {
		return a
	}
	return nil
}

// next returns the orders that are due, and when to ask again if nothing else happens: zero for never.
func (j *judge) next(now time.Time) (orders []order, wake time.Time) {
	reached := func(due time.Time) bool { return isDue(due, now, &wake) }
	for member, r := range j.reports {
		if !r.busy && reached(r.due) {
			r.busy = true
			orders = append(orders, order{action: recordReport, member: member, cause: r.cause})
		}
	}
	for member, a := range j.accusations {
		if a.busy || j.reports[member] != nil || j.outOfTouch(now) || !reached(j.mayAccuseAt) || !reached(a.due) {
			continue
		}
		step := convictAccused
		// A probe that overlapped our own trouble shows nothing about the accused.
		if !a.guilty || a.probedAt.Before(j.mayAccuseAt) {
			step, a.probedAt = probeAccused, now
		}
		a.busy = true
		orders = append(orders, order{action: step, member: member, revision: a.revision})
	}
	slices.SortFunc(orders, func(a, b order) int { return cmp.Compare(a.member, b.member) })
	return orders, wake
}

// isDue reports whether a time has come. If it has not, it sees to it that wake is no later.
func isDue(due, now time.Time, wake *time.Time) bool {
	if due.After(now) && (wake.IsZero() || due.Before(*wake)) {
		*wake = due
	}
	return !due.After(now)
}
