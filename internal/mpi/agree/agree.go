// Package agree is early-returning agreement (ERA; Herault et al., SC15), as a state machine with no
// clock, socket or goroutine.
//
// Contributions flow up a tree and the decision flows down. A rank returns as soon as it knows the
// decision, and keeps it for those that a death leaves without.
//
// ERA assumes that the failed have stopped, but a rank that was only frozen or cut off runs on until
// it hears of its verdict, and may even decide. So each change of root begins a new ballot, as in Paxos.
// The new root gathers afresh and adopts the latest decision that anyone reports, and messages of an
// earlier ballot are ignored. Unless a root dies this costs nothing.
//
// The caller must deliver messages in order, drop those from ranks that it has excluded, and before
// each one exclude every rank that its sender had excluded.
package agree

import (
	"iter"
	"math"
	"slices"

	"github.com/muster-ft/muster/internal/base/fifo"
)

// maxAhead is a rank's credit: how far beyond its oldest undecided instance it may contribute. A decision
// needs every rank, so none can make another keep more instances than this. Later ones wait at their own rank.
const maxAhead = 64

// Host carries out what a Machine decides. It must not call back in.
type Host interface {
	Send(rank int, m Message)
	Decided(instance uint64, v Value)
}

// Machine runs one rank's agreements on one group. They match by the order of their Start.
type Machine struct {
	host               Host
	rank, size, fanout int
	tree
	dead, absent []int
	// met are the ranks that are known to be in this ballot, or have been asked. Nobody announces an
	// absence: the absent rank tells those that speak to it, and they tell those that they speak to.
	met []int

	instances map[uint64]*instance
	forgotten *instance // to be used again
	// active are the instances, started here, that wait for the present ballot's decision.
	active []*instance
	// Instances before floor are decided everywhere, and forgotten. Those before oldest have returned
	// here, and those from next on have no contribution of this rank's yet.
	floor, oldest, next uint64
	waiting             fifo.Queue[contribution]
}

// contribution is what Start takes of a Value.
type contribution struct {
	flags, purposes, cleared uint64
	note                     string
	acked                    []int
}

// A ballot is one more than its root's rank, so that zero can mean none.
type ballot int

type instance struct {
	number uint64
	// value is the decision of the ballot decidedIn or, if there is none, the contributions so far.
	value     Value
	decidedIn ballot
	counted   bool
	sentUp    bool // in any ballot
	returned  bool // the host has the decision

	round
}

// round is an instance's progress in one ballot.
type round struct {
	ballot       ballot
	heard, asked []int
	told         []int // the ranks that have been sent its decision from an earlier ballot
	sentTo       int   // the last parent that got the subtree's value, or noParent
}

// New returns a Machine whose first instance has the given number.
func New(host Host, rank, size, fanout int, first uint64) *Machine {
	m := &Machine{host: host, rank: rank, size: size, fanout: fanout, instances: map[uint64]*instance{}, floor: first, oldest: first, next: first}
	m.tree = treeOf(rank, size, fanout, m.gone)
	return m
}

func (m *Machine) gone(rank int) bool { return has(m.dead, rank) || has(m.absent, rank) }

func (m *Machine) ballot() ballot { return ballot(m.root + 1) }

// Next returns the number of the instance that Start would begin.
func (m *Machine) Next() uint64 { return m.next + uint64(m.waiting.Len()) }

// Start contributes to the next instance. It takes all of own but the dead and the absent.
func (m *Machine) Start(own Value) {
	m.waiting.Push(contribution{own.Flags, own.Purposes, own.Cleared, own.Note, union(nil, own.Acked)})
	m.contribute()
}

// contribute spends the credit on the contributions that wait.
func (m *Machine) contribute() {
	for m.waiting.Len() > 0 {
		for m.oldest < m.next && (m.oldest < m.floor || m.instances[m.oldest].returned) {
			m.oldest++
		}
		if m.next-m.oldest >= maxAhead {
			return
		}
		own, in := m.waiting.Pop(), m.instance(m.next)
		m.next++
		m.active = append(m.active, in)
		in.count(&Value{Flags: own.flags, Purposes: own.purposes, Cleared: own.cleared, Note: own.note, Acked: own.acked, floor: m.oldest}, 0)
		m.advance(in)
	}
}

// instance returns an instance, brought into the present ballot.
func (m *Machine) instance(number uint64) *instance {
	in := m.instances[number]
	if in == nil {
		in = m.newInstance(number)
		m.instances[number] = in
	}
	if in.ballot != m.ballot() {
		in.round = round{ballot: m.ballot(), sentTo: noParent}
	}
	return in
}

func (m *Machine) newInstance(number uint64) *instance {
	in := m.forgotten
	m.forgotten = nil
	if in == nil {
		in = new(instance)
	}
	*in = instance{number: number}
	return in
}

func (in *instance) count(v *Value, decidedIn ballot) {
	switch {
	case !in.counted || decidedIn > in.decidedIn:
		in.value, in.decidedIn, in.counted = *v, decidedIn, true
	case in.decidedIn == 0:
		in.value.merge(v)
	}
}

// Failed excludes a rank that has been convicted.
func (m *Machine) Failed(rank int) { m.exclude(&m.dead, rank) }

// Absent excludes a live rank that will never take part.
func (m *Machine) Absent(rank int) { m.exclude(&m.absent, rank) }

func (m *Machine) exclude(set *[]int, rank int) {
	if has(*set, rank) || rank == m.rank {
		return
	}
	*set = union(*set, []int{rank})
	root := m.root
	m.tree = treeOf(m.rank, m.size, m.fanout, m.gone)
	if m.root != root {
		m.met = nil
	}
	for _, in := range slices.Clone(m.active) {
		if in.number >= m.floor {
			m.advance(m.instance(in.number))
		}
	}
	m.contribute()
}

// Receive takes a message from another rank.
func (m *Machine) Receive(from int, message *Message) {
	m.receive(from, message)
	m.contribute()
}

func (m *Machine) receive(from int, message *Message) {
	if message.ballot == m.ballot() && !slices.Contains(m.met, from) {
		m.met = append(m.met, from)
	}
	started := message.instance < m.next
	if message.instance < m.floor || message.ballot != m.ballot() || m.gone(from) || !started && message.kind != up {
		return
	}
	in := m.instance(message.instance)
	switch {
	case in.decidedIn == m.ballot():
		if message.kind == up {
			m.send(from, down, in)
		}
		return
	case message.kind == down:
		in.value = message.value
		m.decide(in)
		return
	case message.kind == earlier:
		in.count(&message.value, message.decidedIn)
		return
	case message.kind == up:
		in.count(&message.value, message.decidedIn)
		in.heard = append(slices.Grow(in.heard, max(0, len(m.children)-len(in.heard))), from)
	}
	if started {
		// A rank that has returned takes part again when a later ballot needs its word.
		if !slices.Contains(m.active, in) {
			m.active = append(m.active, in)
		}
		m.advance(in)
	}
}

func (m *Machine) send(to int, k kind, in *instance) {
	if m.root > 0 && k != pull {
		m.tellEarlier(to, in.number)
	}
	m.host.Send(to, in.message(k))
}

func (in *instance) message(k kind) Message {
	return Message{kind: k, instance: in.number, ballot: in.ballot, decidedIn: in.decidedIn, value: in.value}
}

// tellEarlier sends the decisions of earlier ballots that a value may follow from. If all who knew one died, the
// survivors would decide it afresh, and yet count a contribution that was made in the belief that it stood.
// That can still happen if the contributor runs on after its verdict, and the root changes twice.
func (m *Machine) tellEarlier(to int, before uint64) {
	for number := m.floor; number < before; number++ {
		if in := m.instance(number); in.decidedIn != 0 && in.decidedIn != m.ballot() && !slices.Contains(in.told, to) {
			in.told = append(in.told, to)
			m.host.Send(to, in.message(earlier))
		}
	}
}

// advance takes the next step of an active instance.
func (m *Machine) advance(in *instance) {
	if in.sentTo == noParent && !m.gathered(in) || in.sentTo != noParent && in.sentTo == m.parent {
		return
	}
	in.count(&Value{Flags: math.MaxUint64, Dead: m.dead, Absent: m.absent, Acked: in.value.Acked, floor: in.value.floor}, 0)
	if m.parent == noParent {
		m.decide(in)
		return
	}
	in.sentTo, in.sentUp = m.parent, true
	m.send(m.parent, up, in)
}

// gathered reports whether every child has reported in this ballot, and asks those that might not by
// themselves. Once this rank's value has gone up, any of them may have returned.
func (m *Machine) gathered(in *instance) bool {
	all := true
	for _, child := range m.children {
		if slices.Contains(in.heard, child) {
			continue
		}
		all = false
		switch {
		case in.sentUp && !slices.Contains(in.asked, child):
			in.asked = append(in.asked, child)
		case !slices.Contains(m.met, child):
			m.met = append(m.met, child)
		default:
			continue
		}
		m.send(child, pull, in)
	}
	return all
}

func (m *Machine) decide(in *instance) {
	in.decidedIn, in.heard, in.asked = in.ballot, nil, nil
	for _, child := range m.children {
		m.send(child, down, in)
	}
	for ; m.floor < min(in.value.floor, in.number); m.floor++ {
		m.forgotten = m.instances[m.floor]
		delete(m.instances, m.floor)
	}
	m.active = slices.DeleteFunc(m.active, func(other *instance) bool { return other == in || other.number < m.floor })
	if !in.returned {
		in.returned = true
		m.host.Decided(in.number, in.value)
	}
}

// Awaited yields each rank that an undecided instance is waiting for, with the instance.
func (m *Machine) Awaited() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for _, in := range m.active {
			if in.sentTo != noParent {
				if !yield(in.sentTo, in.number) {
					return
				}
				continue
			}
			for _, child := range m.children {
				if !slices.Contains(in.heard, child) && !yield(child, in.number) {
					return
				}
			}
		}
	}
}
