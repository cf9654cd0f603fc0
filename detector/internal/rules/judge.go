package rules

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// LeaseGrace is how long a member that answers probes may go without a lease.
const LeaseGrace = time.Minute

// judge decides whom to probe and whom to convict when leases expire, and sees that certain verdicts reach etcd.
type judge struct {
	self int
	size int // how many member numbers are in use, by ranks and then by spares
	ttl  time.Duration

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

// RenewalPeriod lets a lease survive two missed renewals.
func RenewalPeriod(ttl time.Duration) time.Duration { return ttl / 4 }

// ProbeWindow is how long the accused has to answer. With the default TTL, and the half second that
// etcd may take to notice an expiry, a frozen member is convicted within 4.7 s.
func ProbeWindow(ttl time.Duration) time.Duration { return max(time.Second, ttl*2/5) }

// Renewed notes that etcd has confirmed our own lease.
func (j *judge) Renewed(now time.Time) {
	if j.outOfTouch(now) {
		j.mayAccuseAt = now.Add(j.ttl)
	}
	j.renewedAt, j.leaseless = now, false
}

// outOfTouch is true when etcd is away, and just after this process was itself frozen or starved.
func (j *judge) outOfTouch(now time.Time) bool {
	return j.leaseless || now.Sub(j.renewedAt) > 2*RenewalPeriod(j.ttl)
}

// LeaseLost notes that our own lease has gone.
func (j *judge) LeaseLost() { j.leaseless = true }

// Refused notes that etcd takes no writes. The accused can get no new lease from it either.
func (j *judge) Refused(now time.Time) { j.mayAccuseAt = now.Add(j.ttl) }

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
		j.LeaseLost()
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
	return time.Duration(bits.Len(uint(ahead/4))) * ProbeWindow(j.ttl) / 2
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

// Reported notes a certain verdict, to be recorded if etcd has none when it falls due.
func (j *judge) Reported(v fault.Verdict, due time.Time) {
	known := j.reports[v.Member]
	switch {
	case v.Member >= j.size: // a spare that has not been heard of here is left to those that know it
	case j.failed[v.Member]:
	case known == nil:
		j.reports[v.Member] = &report{cause: v.Cause, due: due}
	case due.Before(known.due):
		known.due = due
	}
}

// Unrecorded lists the reported verdicts that etcd is not known to have.
func (j *judge) Unrecorded() []fault.Verdict {
	var verdicts []fault.Verdict
	for _, member := range slices.Sorted(maps.Keys(j.reports)) {
		verdicts = append(verdicts, fault.Verdict{Member: member, Cause: j.reports[member].cause})
	}
	return verdicts
}

// Probed takes the result of a ProbeAccused order.
func (j *judge) Probed(now time.Time, o Order, answered bool) {
	a := j.accusationOf(o)
	if a == nil {
		return
	}
	graceOver := now.Sub(a.since) >= LeaseGrace && now.Sub(j.mayAccuseAt) >= LeaseGrace
	a.busy, a.guilty, a.due = false, !answered || graceOver, now
	if !a.guilty {
		a.due = now.Add(j.ttl/2 + j.stagger(o.Member))
	}
}

// Dismissed notes that an order about an accusation came to nothing. It starts again from the probe.
func (j *judge) Dismissed(now time.Time, o Order) {
	if a := j.accusationOf(o); a != nil {
		a.busy, a.guilty, a.due = false, false, now.Add(RenewalPeriod(j.ttl))
	}
}

func (j *judge) accusationOf(o Order) *accusation {
	if a := j.accusations[o.Member]; a != nil && a.revision == o.Revision {
		return a
	}
	return nil
}

// judgeOrders returns those that are due, and when to ask again if nothing else happens: zero for never.
func (j *judge) judgeOrders(now time.Time) (orders []Order, wake time.Time) {
	reached := func(due time.Time) bool { return isDue(due, now, &wake) }
	for member, r := range j.reports {
		if !r.busy && reached(r.due) {
			r.busy = true
			orders = append(orders, Order{Action: RecordReport, Member: member, Cause: r.cause})
		}
	}
	for member, a := range j.accusations {
		if a.busy || j.reports[member] != nil || j.outOfTouch(now) || !reached(j.mayAccuseAt) || !reached(a.due) {
			continue
		}
		step := ConvictAccused
		// A probe that overlapped our own trouble shows nothing about the accused.
		if !a.guilty || a.probedAt.Before(j.mayAccuseAt) {
			step, a.probedAt = ProbeAccused, now
		}
		a.busy = true
		orders = append(orders, Order{Action: step, Member: member, Revision: a.revision})
	}
	slices.SortFunc(orders, func(a, b Order) int { return cmp.Compare(a.Member, b.Member) })
	return orders, wake
}

// isDue reports whether a time has come. If it has not, it sees to it that wake is no later.
func isDue(due, now time.Time, wake *time.Time) bool {
	if due.After(now) && (wake.IsZero() || due.Before(*wake)) {
		*wake = due
	}
	return !due.After(now)
}

// RestoredAt returns the revision at which a member last replaced a lost lease, or zero.
func (j *judge) RestoredAt(member int) int64 { return j.restoredAt[member] }
