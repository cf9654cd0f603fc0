// Package rules decides which members of a job have failed. It is a state machine with no clock, socket or
// goroutine. Its caller supplies facts and the time, carries out the orders that [Machine.Next] returns, and
// reports how each went. The caller must call Next after every input.
//
// There are three ways to a verdict without proof of a death. A member whose lease has expired is probed, and
// convicted if it is silent (judge.go). A member that cannot link to another opens a dispute (arbiter.go,
// dispute.go), others testify to which of the two they can reach (sample.go, witness.go), and the smaller side of
// the split is convicted (ruling.go). A member whose kernel closes a lifeline is tested, and convicted if it
// cannot be reached (lastword.go).
package rules

import (
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

// Machine is one member's state. It is not safe for concurrent use.
type Machine struct {
	judge
	arbiter
	watcher
	own     dispute      // in which this member is the accuser
	waiting map[int]bool // the spares that nobody has claimed
	orders  []Order      // given, and not yet returned by Next
}

// Action is what an Order asks for.
type Action uint8

// The actions, each with the fields of Order that it uses and the method that takes its result.
const (
	ProbeAccused   Action = iota + 1 // probe Member for a ProbeWindow; Probed, or Dismissed
	ConvictAccused                   // convict Member, whose lease had gone at Revision; Dismissed if that fails
	RecordReport                     // write the verdict on Member, for Cause, however long it takes
	LookForPeers                     // test the reach to some of Peers; Looked
	TestReach                        // try Attempts times to connect to Member, which must itself answer if Strict; Tested
	OpenDispute                      // write Dispute by Deadline, unless there has been one since Revision; Opened
	ReadTestimony                    // read what was said on Dispute, opened at Revision, by Deadline; Heard
	ConvictLosers                    // convict Losers by Deadline, unless a verdict has come since Revision; LosersConvicted
	DialAccuser                      // link to Member, which could not link to this one
	Testify                          // write Testimony by Deadline
	ConfirmDeath                     // try Attempts times, a Period apart, to connect to Member, unless it refuses; Confirmed
	ConvictDead                      // convict Member by Deadline; DeadConvicted
)

// Order is a piece of work for the Machine's caller. Orders may be carried out concurrently.
type Order struct {
	Action    Action
	Member    int
	Revision  int64
	Deadline  time.Time
	Cause     fault.Cause
	Attempts  int
	Period    time.Duration
	Strict    bool
	Dispute   roster.Dispute
	Testimony roster.Testimony
	Losers    []int

	witness *witness // for which a TestReach is made, or nil for this member's own dispute
}

// New returns the machine of a member that has just taken its lease, in a job of so many ranks.
func New(self, ranks int, ttl time.Duration, now time.Time) *Machine {
	return &Machine{
		judge: judge{
			self: self, ranks: ranks, size: ranks, ttl: ttl, renewedAt: now,
			failed: map[int]bool{}, restoredAt: map[int]int64{}, accusations: map[int]*accusation{}, reports: map[int]*report{},
		},
		arbiter: arbiter{suspicions: map[int]*suspicion{}},
		waiting: map[int]bool{},
	}
}

// Next returns the orders that are due, and when to call again if nothing else happens: zero for never.
func (m *Machine) Next(now time.Time) (orders []Order, wake time.Time) {
	orders, wake = m.judgeOrders(now)
	m.considerLooking(now, &wake)
	m.considerLastWords(now, &wake)
	m.considerAnswering(now, &wake)
	m.considerReading(now, &wake)
	m.considerDisputing(now, &wake)
	orders, m.orders = append(orders, m.orders...), nil
	return orders, wake
}

func (m *Machine) give(o Order) { m.orders = append(m.orders, o) }

// Learn takes what etcd says of leases and disputes. Verdicts and spares have methods of their own.
func (m *Machine) Learn(now time.Time, e roster.Event) {
	switch e.Kind {
	case roster.Expired:
		m.expired(now, e.Member, e.Revision)
	case roster.Restored:
		m.restored(e.Member, e.Revision)
	case roster.Disputed:
		m.disputed(now, e.Dispute, e.Revision)
	case roster.Resumed:
		m.dropRevisions()
		m.lastDispute = min(m.lastDispute, e.Revision)
	default:
	}
}

// Convicted notes that etcd has another member's verdict, and reports whether that is news.
func (m *Machine) Convicted(member int) bool {
	if !m.convicted(member) {
		return false
	}
	delete(m.waiting, member)
	m.nextDisputeAt = time.Time{} // a verdict ends the dispute that is being heard
	return true
}

// SpareArrived notes a new member number. A vacant one belongs to a spare that died before it registered.
func (m *Machine) SpareArrived(member int, vacant bool) {
	m.size = max(m.size, member+1)
	if vacant {
		m.convicted(member)
	}
	m.joinRing(member)
}

// SpareWaits notes that a spare is in the pool, where it takes no part in disputes.
func (m *Machine) SpareWaits(member int) {
	if !m.hasFailed(member) {
		m.waiting[member] = true
	}
}

// SpareClaimed notes that a spare has left the pool.
func (m *Machine) SpareClaimed(member int) {
	delete(m.waiting, member)
	m.watched = nil
}
