package detector

import (
	"time"
)

// arbiter decides when a lack of links becomes a dispute, and when a member that is cut off from
// everything gives up. Like the judge, whose knowledge it uses, it has no clock, socket or goroutine.
type arbiter struct {
	*judge
	suspicions map[int]*suspicion
	disputing  bool // an order is out

	lastDispute   int64     // its revision
	nextDisputeAt time.Time // when it will have been settled

	looking       bool
	lookAt        time.Time
	isolatedSince time.Time
}

// suspicion is a member to which this one wants a link, and has none.
type suspicion struct {
	since, due time.Time
	severed    bool
}

func newArbiter(j *judge) *arbiter { return &arbiter{judge: j, suspicions: map[int]*suspicion{}} }

// attemptPeriod is the time between the connection attempts that make up a test of reach, of which a
// witness makes witnessAttempts.
func attemptPeriod(ttl time.Duration) time.Duration { return max(50*time.Millisecond, ttl/36) }

const witnessAttempts = 5

// dialAttempts is how many attempts an accuser makes before it troubles the others.
func (o order) dialAttempts() int {
	if o.urgent {
		return 1
	}
	return witnessAttempts
}

// hearingTime is how long a dispute waits for testimony.
func hearingTime(ttl time.Duration) time.Duration { return witnessAttempts*attemptPeriod(ttl) + ttl/3 }

// linkPatience is how long a lack of links goes unexamined. The tests of reach that follow take as
// long again, and spare any cut that heals before they end.
func linkPatience(ttl time.Duration) time.Duration { return ttl * 2 / 5 }

// suspected notes a lack of links. A severed one may mean a death, which need not wait for patience.
func (a *arbiter) suspected(now time.Time, member int, severed bool) {
	s := a.suspicions[member]
	if s == nil {
		s = &suspicion{since: now, due: now.Add(linkPatience(a.ttl))}
		a.suspicions[member] = s
	}
	if soon := now.Add(attemptPeriod(a.ttl) / 4); severed && soon.Before(s.due) {
		s.due = soon
	}
	s.severed = severed
}

// isLost includes the members whose verdict is certain, but not yet in etcd.
func (a *arbiter) isLost(member int) bool { return a.failed[member] || a.reports[member] != nil }

func (a *arbiter) cleared(member int) { delete(a.suspicions, member) }

// disputed notes any member's dispute, and reports whether that is news.
func (a *arbiter) disputed(now time.Time, revision int64) bool {
	if revision <= a.lastDispute {
		return false
	}
	a.lastDispute, a.nextDisputeAt = revision, now.Add(hearingTime(a.ttl))
	return true
}

// allowNextDispute follows a verdict, which ends the dispute that is being heard.
func (a *arbiter) allowNextDispute() { a.nextDisputeAt = time.Time{} }

// disputeEnded takes the result of a disputeLink order. Having had the floor, we let others have it.
func (a *arbiter) disputeEnded(now time.Time, o order, opened bool) {
	a.disputing = false
	s := a.suspicions[o.member]
	if s == nil {
		return
	}
	s.due = now.Add(attemptPeriod(a.ttl))
	if patient := s.since.Add(linkPatience(a.ttl)); opened && o.urgent {
		s.due = patient
	} else if opened {
		s.due = now.Add(hearingTime(a.ttl) + attemptPeriod(a.ttl))
	}
}

// looked takes the result of a lookForPeers order, and reports whether to give up.
func (a *arbiter) looked(now time.Time, found bool) bool {
	a.looking, a.lookAt = false, now.Add(a.ttl)
	switch {
	case found || !a.outOfTouch(now):
		a.isolatedSince = time.Time{}
	case a.isolatedSince.IsZero() || a.isolatedSince.Before(a.renewedAt):
		a.isolatedSince = now
	default:
		return now.Sub(a.isolatedSince) >= leaseGrace
	}
	return false
}

// next adds to the judge's orders.
func (a *arbiter) next(now time.Time) (orders []order, wake time.Time) {
	orders, wake = a.judge.next(now)
	reached := func(due time.Time) bool { return isDue(due, now, &wake) }
	if !a.looking && len(a.failed)+len(a.reports) < a.size-1 && reached(a.renewedAt.Add(a.ttl)) && reached(a.lookAt) {
		a.looking = true
		orders = append(orders, order{action: lookForPeers})
	}

	chosen := -1
	for member, s := range a.suspicions {
		if a.isLost(member) {
			delete(a.suspicions, member)
		} else if first := a.suspicions[chosen]; first == nil || s.due.Before(first.due) || s.due.Equal(first.due) && member < chosen {
			chosen = member
		}
	}
	if s := a.suspicions[chosen]; s != nil && !a.disputing && !a.outOfTouch(now) &&
		reached(s.due) && reached(a.mayAccuseAt) && reached(a.nextDisputeAt) {
		a.disputing = true
		age := now.Sub(s.since)
		orders = append(orders, order{
			action: disputeLink, member: chosen, revision: a.lastDispute, urgent: age < linkPatience(a.ttl), strict: age >= leaseGrace,
		})
	}
	return orders, wake
}
