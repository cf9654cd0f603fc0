package scenario

import (
	"bytes"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/base/value"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// state says what the checkpoints hold. The content names its step, so that any mixture of versions shows.
type state struct {
	Seed      uint64
	Length    int   // of the flat array
	Shape     []int // of the grid, if there is one
	Halo      int
	Constants int  // how many; the second comes with tableStep
	Values    bool // there is a Value and an Own
	Uneven    bool
	Period    int // if set, the layout changes after so many steps
}

const tableStep = 3

func drawState() state {
	s := state{
		Seed: sched.N[uint64](1 << 32), Length: 1 + sched.N(1<<sched.N(17)), Halo: sched.N(3), Constants: sched.N(3),
		Values: sched.OneIn(2), Uneven: sched.OneIn(2), Period: sched.Pick(0, 0, 1, 2, 3),
	}
	if sched.OneIn(32) {
		s.Length, s.Uneven = largest, true // so that parity may take several slices
	}
	for range sched.Pick(0, 2, 3) {
		s.Shape = append(s.Shape, 1+sched.N(8))
	}
	return s
}

// A summary is the Value.
type summary struct {
	Step, Ranks int
	Filler      []byte
}

// gob numbers types as it meets them, which must not depend on the seeds that a worker has played before.
var _, _ = value.Encode(&struct {
	Value summary
	Own   []int
}{})

// An array is all of one name, at one step.
type array struct {
	name    string
	shape   []int
	content []byte
	since   int // for a constant, the first step that has it
}

func (s *state) era(step int) int {
	if s.Period == 0 {
		return 0
	}
	return step / s.Period
}

func (s *state) arrays(step int) []array {
	length := s.Length - s.era(step)%2*s.Length/3
	all := []array{{"flat", []int{length}, pattern(length, step), 0}}
	if s.Shape != nil {
		all = append(all, array{"grid", s.Shape, pattern(layout.Box{Size: s.Shape}.Volume(), step, 1), 0})
	}
	if s.Constants > 0 {
		all = append(all, array{"mesh", []int{333}, pattern(333, -1), 1})
	}
	if s.Constants > 1 && step >= tableStep {
		all = append(all, array{"table", []int{5, 9}, pattern(45, -2), tableStep})
	}
	return all
}

// share divides a length into so many ranges, in a way that depends on the cut.
func (s *state) share(length, i, n, cut int) (from, to int) {
	if !s.Uneven {
		return length * i / n, length * (i + 1) / n
	}
	dice, bounds := rand.New(rand.NewPCG(s.Seed, uint64(cut))), []int{0, length}
	for range n - 1 {
		bounds = append(bounds, dice.IntN(length+1))
	}
	slices.Sort(bounds)
	return bounds[i], bounds[i+1]
}

// box is a rank's share of an array. With several dimensions it has a halo, which overlaps its neighbours.
func (s *state) box(a array, c *ft.Comm, cut int) layout.Box {
	b := layout.Box{Start: make([]int, len(a.shape)), Size: slices.Clone(a.shape)}
	divide := func(d, i, n, halo int) {
		from, to := s.share(a.shape[d], i, n, cut)
		b.Start[d] = max(0, from-halo)
		b.Size[d] = min(a.shape[d], to+halo) - b.Start[d]
	}
	if len(a.shape) == 1 {
		divide(0, c.Rank(), c.Size(), 0)
		return b
	}
	columns := 1 + cut%c.Size()
	for c.Size()%columns != 0 {
		columns--
	}
	divide(0, c.Rank()/columns, c.Size()/columns, s.Halo)
	divide(len(a.shape)-1, c.Rank()%columns, columns, s.Halo)
	return b
}

// rows yields the ranges of the content that make up a box.
func (a array) rows(b layout.Box) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		last := len(b.Size) - 1
		for row := 0; row*b.Size[last] < b.Volume(); row++ {
			from, stride := b.Start[last], a.shape[last]
			for d, rest := last-1, row; d >= 0; d-- {
				from, stride, rest = from+(b.Start[d]+rest%b.Size[d])*stride, stride*a.shape[d], rest/b.Size[d]
			}
			if !yield(from, from+b.Size[last]) {
				return
			}
		}
	}
}

func (a array) packed(b layout.Box) (data []byte) {
	for from, to := range a.rows(b) {
		data = append(data, a.content[from:to]...)
	}
	return data
}

// memory is what a rank has of an array: its box alone, or for a grid the box in its place, amid poison.
func (a array) memory(b layout.Box) []byte {
	if a.name != "grid" {
		return a.packed(b)
	}
	memory := bytes.Clone(poison[:len(a.content)])
	for from, to := range a.rows(b) {
		copy(memory[from:to], a.content[from:to])
	}
	return memory
}

func (a array) piece(b layout.Box, memory []byte) (p resilient.Piece) {
	switch {
	case len(a.shape) == 1:
		p = resilient.Piece{Name: a.name, Offset: b.Start[0], Data: ft.Slice(memory)}
	case a.name == "grid":
		p = resilient.Block(a.name, a.shape, b.Start, b.Size, ft.Subarray(memory, a.shape, b.Start, b.Size))
	default:
		p = resilient.Block(a.name, a.shape, b.Start, b.Size, ft.Slice(memory))
	}
	if a.since > 0 {
		return resilient.Constant(p)
	}
	return p
}

func (s *state) summary(step, ranks int) summary {
	return summary{step, ranks, pattern(s.era(step)%3*100, step, 2)}
}

func (s *state) listLength(step int) int { return (int(s.Seed) + 5*s.era(step)) % 13 }

// list is a rank's Own, of a step that so many ranks have saved.
func (s *state) list(step, savers int, c *ft.Comm) (items []int) {
	length, n := s.listLength(step), c.Size()
	from, to := s.share(length, c.Rank(), n, step)
	if savers != n {
		dealt := func(rank int) int { return length/n*rank + min(rank, length%n) }
		from, to = dealt(c.Rank()), dealt(c.Rank()+1)
	}
	for i := from; i < to; i++ {
		items = append(items, 100*step+i)
	}
	return items
}
