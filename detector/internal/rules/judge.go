package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// LeaseGrace is how long a member that answers probes may go without a lease.
const LeaseGrace = time.Minute

// judge decides whom to probe and whom to convict when leases expire, and sees that certain verdicts reach etcd.
type judge struct {
	self  int
	ranks int // the members that began the job
	size  int // how many member numbers are in use, by ranks and then by spares
	ttl   time.Duration
	ring

	failed      map[int]bool // less the forgotten
	forgotten   *fault.Forgotten
	restoredAt  map[int]int64 // the revision of each member's latest new lease
	accusations map[int]*accusation
	reports     map[int]*report
	// Each accusation and report that is not busy is in its queue, unless the one waits for the other.
	accusationsDue, reportsDue queue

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
	step
	probedAt time.Time // when the latest probe began
	guilty   bool      // that probe gave grounds to convict
}

// report is a verdict that is already certain, but perhaps not yet in etcd.
type report struct {
	cause fault.Cause
	step
}

// step is the next thing to do about a member.
type step struct {
	due  time.Time
	busy bool // an order is out
	// turnsFrom, unless it is zero, is when the turn of the member's nearest successors began. Ours may come later.
	turnsFrom time.Time
}

// RelayWait is how long a relayed verdict is left to whoever saw the proof, and then to each turn of the ring.
const RelayWait = 200 * time.Millisecond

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

// dropRevisions drops all that rests on etcd's revisions, which a restore may have set back. What still holds is told again.
func (j *judge) dropRevisions() {
	clear(j.restoredAt)
	clear(j.accusations)
	j.accusationsDue = nil
	j.ringChanged()
	for member, r := range j.reports {
		if r.busy { // it may have been written, and then lost
			j.reportsDue.schedule(member, &r.step, r.due)
		}
	}
}

// expired notes that a member held no lease at the given revision.
func (j *judge) expired(now time.Time, member int, revision int64) {
	if j.hasFailed(member) || revision <= j.restoredAt[member] || !j.watches(member) {
		return
	}
	if member == j.self {
		j.LeaseLost()
		return
	}
	if known := j.accusations[member]; known == nil || known.revision < revision {
		a := &accusation{revision: revision, since: now, step: step{turnsFrom: now}}
		j.accusations[member] = a
		j.accusationsDue.schedule(member, &a.step, now)
		j.ringChanged()
	}
}

// hasFailed reports whether etcd has a verdict on a member.
func (j *judge) hasFailed(member int) bool { return j.failed[member] || j.forgotten.Has(member) }

// restored notes that a member took a new lease at the given revision.
func (j *judge) restored(member int, revision int64) {
	j.restoredAt[member] = max(j.restoredAt[member], revision)
	if known := j.accusations[member]; known != nil && known.revision < revision {
		delete(j.accusations, member)
		j.ringChanged()
	}
}

// convicted notes that etcd has a member's verdict, and reports whether that is news.
func (j *judge) convicted(member int) bool {
	if j.hasFailed(member) {
		return false
	}
	j.failed[member] = true
	delete(j.accusations, member)
	delete(j.reports, member)
	delete(j.restoredAt, member)
	j.leaveRing(member)
	return true
}

// Reported notes a certain verdict, to be recorded if etcd has none when it falls due.
func (j *judge) Reported(v fault.Verdict, due time.Time) { j.reported(v, due, time.Time{}) }

// Relayed is Reported for a verdict that every member may have heard. Those that follow the convict write it first.
func (j *judge) Relayed(v fault.Verdict, due time.Time) { j.reported(v, due, due) }

func (j *judge) reported(v fault.Verdict, due, turnsFrom time.Time) {
	known := j.reports[v.Member]
	switch {
	case v.Member >= j.size: // a spare that has not been heard of here is left to those that know it
	case j.hasFailed(v.Member):
	case known == nil:
		r := &report{cause: v.Cause, step: step{turnsFrom: turnsFrom}}
		j.reports[v.Member] = r
		j.reportsDue.schedule(v.Member, &r.step, due)
		j.ringChanged()
	case !known.busy && turnsFrom.IsZero():
		known.turnsFrom = turnsFrom
		if due.Before(known.due) {
			j.reportsDue.schedule(v.Member, &known.step, due)
		}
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
	a.guilty = !answered || graceOver
	due := now
	if !a.guilty {
		due = now.Add(j.ttl / 2)
		a.turnsFrom = due
	}
	j.accusationsDue.schedule(o.Member, &a.step, due)
}

// Dismissed notes that an order about an accusation came to nothing. It starts again from the probe.
func (j *judge) Dismissed(now time.Time, o Order) {
	if a := j.accusationOf(o); a != nil {
		a.guilty = false
		j.accusationsDue.schedule(o.Member, &a.step, now.Add(RenewalPeriod(j.ttl)))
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
	orders = j.reportOrders(now, &wake)
	inStanding := len(j.accusations) > 0 && !j.outOfTouch(now) && isDue(j.mayAccuseAt, now, &wake)
	j.reviewWindow(inStanding)
	if inStanding {
		orders = append(orders, j.accusationOrders(now, &wake)...)
	} else if len(j.accusations) == 0 {
		j.accusationsDue = nil
	}
	slices.SortFunc(orders, func(a, b Order) int { return cmp.Compare(a.Member, b.Member) })
	return orders, wake
}

func (j *judge) reportOrders(now time.Time, wake *time.Time) (orders []Order) {
	for member, s := range j.reportsDue.takeDue(now, wake, j.reportStep) {
		if !s.turnsFrom.IsZero() && j.outOfTouch(now) && j.turn(member) > 0 {
			s.turnsFrom = now // or all would write as soon as etcd was back
		}
		if j.takeTurn(now, &j.reportsDue, member, s, RelayWait) {
			orders = append(orders, Order{Action: RecordReport, Member: member, Cause: j.reports[member].cause})
		}
	}
	return orders
}

func (j *judge) accusationOrders(now time.Time, wake *time.Time) (orders []Order) {
	for member, s := range j.accusationsDue.takeDue(now, wake, j.accusationStep) {
		if !j.takeTurn(now, &j.accusationsDue, member, s, ProbeWindow(j.ttl)/2) {
			continue
		}
		a, action := j.accusations[member], ConvictAccused
		// A probe that overlapped our own trouble shows nothing about the accused.
		if !a.guilty || a.probedAt.Before(j.mayAccuseAt) {
			action, a.probedAt = ProbeAccused, now
		}
		orders = append(orders, Order{Action: action, Member: member, Revision: a.revision})
	}
	return orders
}

func (j *judge) reportStep(member int) *step {
	if r := j.reports[member]; r != nil {
		return &r.step
	}
	return nil
}

// accusationStep is nil for a member that has been reported, whose verdict is certain to come.
func (j *judge) accusationStep(member int) *step {
	if a := j.accusations[member]; a != nil && j.reports[member] == nil {
		return &a.step
	}
	return nil
}

// takeTurn makes a step busy if our turn has come. If not it looks again after one turn's length, since those ahead may fail too.
func (j *judge) takeTurn(now time.Time, q *queue, member int, s *step, length time.Duration) bool {
	if !s.turnsFrom.IsZero() {
		if wait := s.turnsFrom.Add(time.Duration(j.turn(member)) * length).Sub(now); wait > 0 {
			q.schedule(member, s, now.Add(min(wait, length)))
			return false
		}
	}
	s.busy, s.turnsFrom = true, time.Time{}
	return true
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
