package integration

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A shape lays n ints out in memory.
type shape struct{ stride int }

// memory holds values, with guards in the gaps.
func (s shape) memory(values []int) []int {
	memory := guarded(len(values) * s.stride)
	for i, v := range values {
		memory[i*s.stride] = v
	}
	return memory
}

// buffer describes the values from first up to end.
func (s shape) buffer(memory []int, first, end int) ft.Buffer {
	return ft.Strided(memory[first*s.stride:], end-first, 1, s.stride)
}

// A trial is one way to pass buffers to each collective.
type trial struct {
	*player
	shape
	n, root int
	inPlace bool
}

// check runs a collective to which this rank gives own, and which should leave want here. In place,
// own starts at the given index of the result.
func (t trial) check(name string, own []int, at int, want []int, here bool, call func(send, recv ft.Buffer) error) {
	in, out := t.memory(own), t.memory(guarded(len(want)))
	send, recv := t.buffer(in, 0, len(own)), t.buffer(out, 0, len(want))
	if !here {
		recv, want = ft.Buffer{}, guarded(len(want))
	} else if t.inPlace {
		copy(out[at*t.stride:], in)
		send = t.buffer(out, at, at+len(own))
	}
	t.Must(call(send, recv))
	name = fmt.Sprintf("%s of %d at stride %d, root %d, in place %v", name, t.n, t.stride, t.root, t.inPlace)
	t.sameInts(name, out, t.memory(want))
	t.sameInts("the input of "+name, in, t.memory(own))
}

func (t trial) reduce(op ft.Op, serial func(a, b int) int) {
	value := func(rank, i int) int { return (rank*7+i*3)%11 - 4 }
	own, want := make([]int, t.n), make([]int, t.n)
	for i := range own {
		own[i], want[i] = value(t.me, i), value(0, i)
		for rank := 1; rank < t.w.Size(); rank++ {
			want[i] = serial(want[i], value(rank, i))
		}
	}
	t.check("Reduce", own, 0, want, t.me == t.root, func(s, r ft.Buffer) error { return t.w.Reduce(t.Ctx, s, r, op, t.root) })
	t.check("Allreduce", own, 0, want, true, func(s, r ft.Buffer) error { return t.w.Allreduce(t.Ctx, s, r, op) })
}

func (t trial) gather() {
	c, ctx, atRoot := t.w, t.Ctx, t.me == t.root
	at := t.me * t.n
	own, want := ramp(at, t.n), ramp(0, c.Size()*t.n)
	t.check("Gather", own, at, want, atRoot, func(s, r ft.Buffer) error { return c.Gather(ctx, s, r, t.root) })
	t.check("Allgather", own, at, want, true, func(s, r ft.Buffer) error { return c.Allgather(ctx, s, r) })

	counts, total := make([]int, c.Size()), 0
	for rank := range counts {
		if counts[rank] = (rank + 2) % 3 * t.n; rank == t.me {
			at = total
		}
		total += counts[rank]
	}
	own, want = ramp(at, counts[t.me]), append(ramp(0, total), guard)
	t.check("Gatherv", own, at, want, atRoot, func(s, r ft.Buffer) error { return c.Gatherv(ctx, s, r, counts, t.root) })
	t.check("Allgatherv", own, at, want, true, func(s, r ft.Buffer) error { return c.Allgatherv(ctx, s, r, counts) })
}

func (t trial) bcast() {
	want, got := t.memory(ramp(1, t.n)), t.memory(guarded(t.n))
	if t.me == t.root {
		copy(got, want)
	}
	t.Must(t.w.Bcast(t.Ctx, t.buffer(got, 0, t.n), t.root))
	t.sameInts("Bcast", got, want)
}

func TestCollectivesGiveTheSerialAnswer(t *testing.T) {
	play(t, cast(7), func(p *player) {
		// Each split leaves the other ranks a communicator too: 7, then 1 and 6, 2 and 5, 3 and 4.
		for first := range 4 {
			part := *p
			part.w = p.made(p.w.Split(p.Ctx, min(p.me/max(first, 1), first, 1), 0))
			part.me = part.w.Rank()
			for i, n := range []int{0, 1, 37, 9001} {
				for way := range 4 {
					t := trial{&part, shape{1 + way%2*2}, n, (i + way) % part.w.Size(), way >= 2}
					t.reduce(ft.Sum, func(a, b int) int { return a + b })
					t.gather()
					t.bcast()
				}
			}
			t := trial{player: &part, shape: shape{1}, n: 11}
			t.reduce(ft.Prod, func(a, b int) int { return a * b })
			t.reduce(ft.Min, func(a, b int) int { return min(a, b) })
			t.reduce(ft.Max, func(a, b int) int { return max(a, b) })
			t.reduce(ft.BitAnd, func(a, b int) int { return a & b })
			t.reduce(ft.BitOr, func(a, b int) int { return a | b })
			t.reduce(ft.BitXor, func(a, b int) int { return a ^ b })
		}
	})
}

func TestBarrierWaitsAndNonBlockingCollectivesOverlap(t *testing.T) {
	play(t, cast(5), func(p *player) {
		if p.me == 3 {
			p.meet("entered")
		}
		barrier := p.w.Ibarrier()
		results := startEach(p, slices.Repeat([]*ft.Comm{p.w}, collectiveKinds), 5000)
		if p.me != 3 {
			p.Want(errorOf(barrier.Wait(p.briefly())), context.DeadlineExceeded)
			p.meet("entered")
		}
		for _, result := range results {
			p.Must(result())
		}
		p.Must(p.wait(barrier))
	})
}

func TestAllreduceGivesTheSameBitsEverywhere(t *testing.T) {
	play(t, cast(6), func(p *player) {
		random := rand.New(rand.NewPCG(ranktest.Seed, uint64(p.me)))
		for _, n := range []int{3, 5000} {
			own, first, second := make([]float64, n), make([]float64, n), make([]float64, n)
			for i := range own {
				own[i] = math.Ldexp(random.NormFloat64(), random.IntN(60))
			}
			p.Must(p.w.Allreduce(p.Ctx, ft.Slice(own), ft.Slice(first), ft.Sum))
			p.Must(p.w.Allreduce(p.Ctx, ft.Slice(own), ft.Slice(second), ft.Sum))
			p.equal("the second sum", second, first)
			p.unanimous(fmt.Sprint("sum of ", n), fmt.Sprintf("%x", first), ramp(0, 6)...)
		}
	})
}
