// Package agree is early-returning agreement (ERA; Herault et al., SC15), as a state machine with no
// clock, socket or goroutine.
//
// Contributions flow up a tree and the decision flows down. A rank returns as soon as it knows the
// decision, and keeps it for those that a death leaves without. The caller must deliver messages in
// order, drop those from ranks that it has excluded, and before each one exclude every rank that its
// sender had excluded. Otherwise a dead root's late decision could split the outcome.
package agree

import (
	"iter"
	"math"
	"slices"
)

// Host carries out what a Machine decides. It must not call back in.
type Host interface {
	Send(rank int, m Message)
	Decided(instance uint64, v Value)
}

// Machine runs one rank's agreements on one group. They match by the order of their Start.
type Machine struct {
	host       Host
	rank, size int
	tree
	dead, absent []int
	// met are the ranks that are known to have the group, or have been asked. One that is absent says
	// so only when it is spoken to.
	met []int

	instances map[uint64]*instance
	undecided []*instance // started here, oldest first
	// Instances before floor are decided everywhere, and forgotten.
	floor, next uint64
}

type instance struct {
	number  uint64
	value   Value
	heard   []int // the ranks whose subtrees are in value
	asked   []int
	sentTo  int // the last parent that got value, or noParent
	counted bool
	decided bool
}

// New returns a Machine whose first instance has the given number.
func New(host Host, rank, size int, first uint64) *Machine {
	m := &Machine{host: host, rank: rank, size: size, instances: map[uint64]*instance{}, floor: first, next: first}
	m.tree = treeOf(rank, size, m.gone)
	return m
}

func (m *Machine) gone(rank int) bool { return has(m.dead, rank) || has(m.absent, rank) }

// Next returns the number of the instance that Start would begin.
func (m *Machine) Next() uint64 { return m.next }

// Idle reports that every instance started here has been decided.
func (m *Machine) Idle() bool { return len(m.undecided) == 0 }

// Start contributes to the next instance. acked are the failed ranks that this one has acknowledged.
func (m *Machine) Start(flags, purpose uint64, acked []int) {
	in := m.instance(m.next)
	m.next++
	m.undecided = append(m.undecided, in)
	in.count(&Value{Flags: flags, Purposes: purpose, Acked: union(nil, acked), floor: m.undecided[0].number})
	m.advance(in)
}

func (m *Machine) instance(number uint64) *instance {
	in := m.instances[number]
	if in == nil {
		in = &instance{number: number, sentTo: noParent}
		m.instances[number] = in
	}
	return in
}

func (in *instance) count(v *Value) {
	if in.counted {
		in.value.merge(v)
	} else {
		in.value, in.counted = *v, true
	}
}

// Failed excludes a rank that has died.
func (m *Machine) Failed(rank int) { m.exclude(&m.dead, rank) }

// Absent excludes a live rank that will never take part.
func (m *Machine) Absent(rank int) { m.exclude(&m.absent, rank) }

func (m *Machine) exclude(set *[]int, rank int) {
	if has(*set, rank) || rank == m.rank {
		return
	}
	*set = union(*set, []int{rank})
	m.tree = treeOf(m.rank, m.size, m.gone)
	for _, in := range slices.Clone(m.undecided) {
		m.advance(in)
	}
}

// Receive takes a message from another rank.
func (m *Machine) Receive(from int, message *Message) {
	if !slices.Contains(m.met, from) {
		m.met = append(m.met, from)
	}
	if message.instance < m.floor || m.gone(from) {
		return
	}
	started := message.instance < m.next
	in := m.instances[message.instance]
	switch {
	case in != nil && in.decided:
		if message.kind != down {
			m.host.Send(from, Message{down, in.number, in.value})
		}
	case message.kind == down && started:
		m.decide(in, message.value, from)
	case message.kind == up:
		in = m.instance(message.instance)
		in.count(&message.value)
		if in.heard = append(in.heard, from); started {
			m.advance(in)
		}
	}
}

// advance takes the next step of an undecided instance that has started here.
func (m *Machine) advance(in *instance) {
	// Once a contribution has gone up, a root that has since died may have decided and told anyone.
	sentUp := in.sentTo != noParent
	if !sentUp || m.parent == noParent {
		if !m.gathered(in, sentUp) {
			return
		}
	}
	if m.parent == in.sentTo && sentUp {
		return
	}
	in.value.merge(&Value{Flags: math.MaxUint64, Dead: m.dead, Absent: m.absent, Acked: in.value.Acked, floor: in.value.floor})
	if m.parent == noParent {
		m.decide(in, in.value, m.rank)
		return
	}
	in.sentTo = m.parent
	m.host.Send(m.parent, Message{up, in.number, in.value})
}

// gathered reports whether every child has contributed, and asks those that might not by themselves.
func (m *Machine) gathered(in *instance, mayHaveDecided bool) bool {
	all := true
	for _, child := range m.children {
		if slices.Contains(in.heard, child) {
			continue
		}
		all = false
		switch {
		case mayHaveDecided && !slices.Contains(in.asked, child):
			in.asked = append(in.asked, child)
		case !slices.Contains(m.met, child):
			m.met = append(m.met, child)
		default:
			continue
		}
		m.host.Send(child, Message{kind: inquiry, instance: in.number})
	}
	return all
}

func (m *Machine) decide(in *instance, v Value, source int) {
	*in = instance{number: in.number, value: v, decided: true}
	m.undecided = slices.DeleteFunc(m.undecided, func(other *instance) bool { return other == in })
	for _, child := range m.children {
		if child != source {
			m.host.Send(child, Message{down, in.number, v})
		}
	}
	for ; m.floor < min(v.floor, in.number); m.floor++ {
		delete(m.instances, m.floor)
	}
	m.host.Decided(in.number, v)
}

// Awaited yields each rank that an undecided instance is waiting for, with the instance.
func (m *Machine) Awaited() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for _, in := range m.undecided {
			if m.parent != noParent && in.sentTo == m.parent {
				if !yield(m.parent, in.number) {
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
