package node

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/node/internal/relay"
	"github.com/muster-ft/muster/internal/mpi/service"
)

const (
	// batchPause follows each batch, so that verdicts which come together travel together.
	batchPause = 2 * time.Millisecond
	// etcdPeriod is how long etcd has, at least, to show a relayed verdict before links are made to spread it.
	etcdPeriod = 100 * time.Millisecond
)

// relaying spreads verdicts without waiting for etcd, which may be down.
type relaying struct {
	// informant has the member whose verdicts are being applied, if any. It need not be told them.
	informant []int
	linked    []int        // the members that have had a link, in rising order, so that a batch need not look at all
	fakeSmall int          // in place of roster.SmallJob
	batches   *relay.Relay // nil while the job is small
	// Each timer is nil unless it runs.
	pause, period *time.Timer
}

func (n *Node) noteLink(member int) {
	if i, found := slices.BinarySearch(n.linked, member); !found && member != n.member {
		n.linked = slices.Insert(n.linked, i, member)
	}
}

// relay passes on a new verdict.
func (n *Node) relay(v fault.Verdict, source fault.Source) {
	if i, found := slices.BinarySearch(n.linked, v.Member); found {
		n.linked = slices.Delete(n.linked, i, i+1)
	}
	if source != fault.Recorded {
		n.detector.Report(v, source == fault.Witnessed)
	} else if n.World == nil && n.size > roster.SmallJob {
		return // a spare that waits has no place in the ring
	}
	informant := relay.Nobody
	if source == fault.Relayed && n.informant != nil {
		informant = n.informant[0]
	}
	if small := cmp.Or(n.fakeSmall, roster.SmallJob); n.batches == nil && n.size <= small {
		if contacts := n.control.Contacts(); len(contacts) <= small {
			n.flood(v, source, contacts, informant)
			return
		}
	}
	if n.batches == nil {
		n.batches = relay.New(relayHost{n}, n.member)
	}
	n.batches.Learn(v, informant, source == fault.Recorded)
	if n.informant == nil {
		n.sendBatch()
	}
}

func (n *Node) flood(v fault.Verdict, source fault.Source, contacts []int, informant int) {
	body := service.AppendVerdicts(nil, v)
	if source != fault.Recorded {
		// The ring reaches members that have no link to anyone who knows.
		if next := n.successor(); next != n.member && !n.control.Linked(next) {
			n.control.SendControlLazy(next, service.Verdicts, body)
		}
	}
	for _, member := range contacts {
		if member != informant {
			n.control.SendControlLazy(member, service.Verdicts, body)
		}
	}
}

// receiveVerdicts takes a service.Verdicts, and passes on in one batch what is new in it.
func (n *Node) receiveVerdicts(from int, body []byte) error {
	verdicts, err := service.ReadVerdicts(body, roster.MaxMembers)
	if err == nil {
		n.informant = []int{from}
		n.comms.ApplyVerdicts(verdicts)
		n.informant = nil
		n.sendBatch()
	}
	return err
}

// recorded notes that etcd has the verdict on a member.
func (n *Node) recorded(member int) {
	if n.batches != nil {
		n.batches.Recorded(member)
	}
}

// sendBatch does so now or, if one has just gone, after the pause.
func (n *Node) sendBatch() {
	if n.batches == nil || n.Engine.Err() != nil {
		return
	}
	if n.pause == nil && n.batches.Flush() {
		n.pause = n.after(batchPause, func() { n.pause = nil })
	}
	if n.period == nil && n.batches.NeedsTick() {
		n.period = n.after(etcdPeriod, func() {
			n.period = nil
			n.batches.Tick()
		})
	}
}

// after calls act with the lock, and then sendBatch, unless the job ends first.
func (n *Node) after(delay time.Duration, act func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		n.Engine.Lock()
		defer n.Engine.Unlock()
		if n.Engine.Err() == nil {
			act()
			n.sendBatch()
		}
	})
}

func (n *Node) stopRelaying() {
	for _, timer := range [...]*time.Timer{n.pause, n.period} {
		if timer != nil {
			timer.Stop()
		}
	}
}

// relayHost is a Node as its relay sees it.
type relayHost struct{ *Node }

func (n relayHost) Successor() int            { return n.successor() }
func (n relayHost) Ring() []int               { return n.admitted() }
func (n relayHost) Failed(member int) bool    { return n.control.Failed(member) }
func (n relayHost) Verdicts() []fault.Verdict { return n.control.Verdicts() }

func (n relayHost) Contacts() []int {
	n.linked = slices.DeleteFunc(n.linked, func(member int) bool { return !n.control.Linked(member) })
	return slices.Clone(n.linked)
}

func (n relayHost) Tell(member int, verdicts []fault.Verdict) {
	n.control.SendControlLazy(member, service.Verdicts, service.AppendVerdicts(nil, verdicts...))
}
