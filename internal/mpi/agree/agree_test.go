package agree

import (
	"math"
	"reflect"
	"slices"
	"testing"
)

// The model in model_test.go tests deaths. These are the parts that it cannot see.

// group delivers messages in the order sent. A rank with no machine is absent.
type group struct {
	machines []*Machine
	queue    []func()
	decided  [][]Value
}

type member struct {
	g    *group
	rank int
}

func (m member) Decided(_ uint64, v Value) { m.g.decided[m.rank] = append(m.g.decided[m.rank], v) }

func (m member) Send(to int, message Message) {
	own, other := m.g.machines[m.rank], m.g.machines[to]
	absent := own.absent
	m.g.queue = append(m.g.queue, func() {
		if other == nil {
			own.Absent(to)
			return
		}
		for _, rank := range absent {
			other.Absent(rank)
		}
		other.Receive(m.rank, &message)
	})
}

func newGroup(size int, first uint64, absent ...int) *group {
	g := &group{machines: make([]*Machine, size), decided: make([][]Value, size)}
	for rank := range size {
		if !slices.Contains(absent, rank) {
			g.machines[rank] = New(member{g, rank}, rank, size, 2, first)
		}
	}
	return g
}

func (g *group) agree() {
	for rank, m := range g.machines {
		if m != nil {
			m.Start(Value{Flags: ^(uint64(1) << rank), Purposes: 1})
		}
	}
	g.deliver(func() {})
}

func (g *group) deliver(check func()) {
	for ; len(g.queue) > 0; g.queue = g.queue[1:] {
		g.queue[0]()
		check()
	}
}

func TestOldDecisionsAreForgotten(t *testing.T) {
	const rounds = 100
	g := newGroup(7, math.MaxUint32-rounds/2)
	for range rounds {
		g.agree()
	}
	for rank, m := range g.machines {
		if len(g.decided[rank]) != rounds || len(m.instances) != 1 || len(m.active) != 0 {
			t.Errorf("rank %d decided %d times, and keeps %d instances", rank, len(g.decided[rank]), len(m.instances))
		}
	}
}

// Every step of a machine costs as much as it has active instances, so this bounds the work as well as the memory.
func TestRanksThatRunAheadLeaveFewInstances(t *testing.T) {
	const size, rounds, late = 5, 2000, 1
	g := newGroup(size, 0)
	check := func() {
		for rank, m := range g.machines {
			if len(m.active) > 64 || len(m.instances) > 3*64 {
				t.Fatalf("rank %d has %d instances, and %d are active", rank, len(m.instances), len(m.active))
			}
		}
	}
	for _, rank := range []int{0, 2, 3, 4, late} {
		for round := range uint64(rounds) {
			if next := g.machines[rank].Next(); next != round {
				t.Fatalf("agreement %d has the number %d", round, next)
			}
			g.machines[rank].Start(Value{Flags: round, Purposes: 1})
		}
		g.deliver(check)
	}
	for rank, decided := range g.decided {
		if len(decided) != rounds {
			t.Fatalf("rank %d decided %d times", rank, len(decided))
		}
		for round, v := range decided {
			if v.Flags != uint64(round) {
				t.Fatalf("rank %d decided %d in round %d", rank, v.Flags, round)
			}
		}
	}
}

func TestAbsentRanksAreFoundAndLeftOut(t *testing.T) {
	for _, absent := range [][]int{{0}, {1}, {6}, {0, 2}, {1, 3}} {
		g := newGroup(7, 0, absent...)
		g.agree()
		for rank, m := range g.machines {
			if m != nil && (len(g.decided[rank]) != 1 || !slices.Equal(g.decided[rank][0].Absent, absent)) {
				t.Errorf("without %v, rank %d decided %+v", absent, rank, g.decided[rank])
			}
		}
	}
}

func FuzzMessage(f *testing.F) {
	const size = 8
	f.Add((&Message{kind: up, instance: 1, ballot: 1, value: Value{Flags: 5, Dead: []int{2, 7}, Acked: []int{2}}}).Append(nil))
	f.Add([]byte{1, 0, 1, 1, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Message
		if first.Decode(data, size) != nil {
			return
		}
		if err := second.Decode(first.Append(nil), size); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v (%v)", first, second, err)
		}
		g := newGroup(size, 0)
		g.machines[1].Start(Value{Purposes: 1})
		g.machines[1].Receive(0, &first)
	})
}
