// Package colltest lists calls of every collective, with their serial answers.
package colltest

import (
	"fmt"
	"iter"
	"slices"

	"github.com/muster-ft/muster/internal/mpi/coll"
)

// Names has the collectives that carry data.
var Names = map[coll.Kind]string{
	coll.Bcast: "Bcast", coll.Reduce: "Reduce", coll.Allreduce: "Allreduce", coll.ReduceScatter: "ReduceScatter",
	coll.Scan: "Scan", coll.Exscan: "Exscan", coll.Gather: "Gather", coll.Gatherv: "Gatherv", coll.Scatter: "Scatter",
	coll.Scatterv: "Scatterv", coll.Allgather: "Allgather", coll.Allgatherv: "Allgatherv", coll.Alltoall: "Alltoall",
	coll.Alltoallv: "Alltoallv",
}

// Case is one call, as all its ranks make it.
type Case struct {
	Kind        coll.Kind
	Ranks, Root int
	// Count is the elements of one rank's data, or of one block. Where there are counts, they vary round it.
	Count            int
	InPlace, Strided bool
	// Ordered reduces with Compose, and not with a sum.
	Ordered bool
}

func (c Case) String() string {
	return fmt.Sprintf("%s of %d elements on %d ranks, root %d, in place %v, strided %v, ordered %v",
		Names[c.Kind], c.Count, c.Ranks, c.Root, c.InPlace, c.Strided, c.Ordered)
}

func (c Case) is(kinds ...coll.Kind) bool { return slices.Contains(kinds, c.Kind) }

// Rooted reports whether the collective has a root.
func (c Case) Rooted() bool {
	return c.is(coll.Bcast, coll.Reduce, coll.Gather, coll.Gatherv, coll.Scatter, coll.Scatterv)
}

// Blocked reports whether a buffer holds a block for each rank.
func (c Case) Blocked() bool {
	return !c.is(coll.Bcast, coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan)
}

// Variants yields every form of every collective, with root 0 and no data.
func Variants(ranks int) iter.Seq[Case] {
	return func(yield func(Case) bool) {
		for kind := coll.Barrier; kind <= coll.ReduceScatter; kind++ {
			for form := range 8 {
				c := Case{Kind: kind, Ranks: ranks, InPlace: form&1 != 0, Strided: form&2 != 0, Ordered: form&4 != 0}
				reduces := c.is(coll.Reduce, coll.Allreduce, coll.ReduceScatter, coll.Scan, coll.Exscan)
				if Names[kind] != "" && (reduces || !c.Ordered) && (!c.InPlace || !c.is(coll.Bcast, coll.Alltoall, coll.Alltoallv)) && !yield(c) {
					return
				}
			}
		}
	}
}

// Compose is associative and does not commute: each number is a map x -> high*x + low.
func Compose(in, inout []uint64) {
	for i, first := range in {
		scale := uint32(inout[i] >> 32)
		inout[i] = uint64(uint32(first>>32)*scale)<<32 | uint64(uint32(first)*scale+uint32(inout[i]))
	}
}

// datum is odd in both halves, so that Compose loses nothing.
func datum(rank, i int) uint64 { return uint64(rank+1)*0x9e3779b97f4a7c15*uint64(2*i+1) | 1<<32 | 1 }

func data(rank, first, count int) []uint64 {
	values := make([]uint64, count)
	for i := range values {
		values[i] = datum(rank, first+i)
	}
	return values
}

func (c Case) reduction(ranks, first, count int) []uint64 {
	total := data(0, first, count)
	for rank := 1; rank < ranks; rank++ {
		next := data(rank, first, count)
		if c.Ordered {
			Compose(total, next)
		}
		for i := 0; i < count && !c.Ordered; i++ {
			next[i] += total[i]
		}
		total = next
	}
	return total
}

// counts returns the length of each rank's block, and the start of one. Some blocks are empty.
func (c Case) counts(salt, rank int) (counts []int, start, total int) {
	for r := range c.Ranks {
		count := c.Count
		if c.is(coll.Gatherv, coll.Scatterv, coll.Allgatherv, coll.Alltoallv, coll.ReduceScatter) {
			count = (r + salt + 1) % 3 * c.Count
		}
		if r == rank {
			start = total
		}
		counts, total = append(counts, count), total+count
	}
	return counts, start, total
}

// View is Count elements, Stride apart.
type View struct {
	Memory        []uint64
	Count, Stride int
}

const gap = 0xdeadbeef

func (c Case) view(values []uint64) View {
	v := View{Count: len(values), Stride: 1}
	if c.Strided {
		v.Stride = 2
	}
	v.Memory = slices.Repeat([]uint64{gap}, v.Count*v.Stride)
	v.set(values)
	return v
}

func (c Case) blank(count int) View { return c.view(make([]uint64, count)) }

func (v View) part(first, count int) View { return View{v.Memory[first*v.Stride:], count, v.Stride} }

func (v View) set(values []uint64) {
	for i, value := range values {
		v.Memory[i*v.Stride] = value
	}
}

// Arguments are one rank's.
type Arguments struct {
	Send, Recv             View
	SendCounts, RecvCounts []int

	want       []uint64
	sent, held []uint64 // the memory of Send and Recv, before the call
	inPlace    bool
}

// At returns a rank's arguments.
func (c Case) At(rank int) *Arguments {
	a := &Arguments{inPlace: c.InPlace}
	switch {
	case !c.Blocked():
		c.whole(a, rank)
	case c.is(coll.Alltoall, coll.Alltoallv):
		var total int
		a.SendCounts, _, total = c.counts(rank, 0)
		a.Send, a.RecvCounts = c.view(data(rank, 0, total)), a.SendCounts
		for from := range c.Ranks {
			_, start, _ := c.counts(from, rank)
			a.want = append(a.want, data(from, start, a.RecvCounts[from])...)
		}
		a.Recv = c.blank(total)
	case c.is(coll.Scatter, coll.Scatterv, coll.ReduceScatter):
		c.scattered(a, rank)
	default:
		c.gathered(a, rank)
	}
	a.sent, a.held = slices.Clone(a.Send.Memory), slices.Clone(a.Recv.Memory)
	return a
}

func (c Case) whole(a *Arguments, rank int) {
	a.Send, a.Recv = c.view(data(rank, 0, c.Count)), c.blank(c.Count)
	if c.InPlace || c.Kind == coll.Bcast {
		a.Recv, a.inPlace = a.Send, c.InPlace || rank != c.Root
	}
	switch {
	case c.Kind == coll.Bcast:
		a.want = data(c.Root, 0, c.Count)
	case c.Kind == coll.Scan:
		a.want = c.reduction(rank+1, 0, c.Count)
	case c.Kind == coll.Exscan && rank > 0:
		a.want = c.reduction(rank, 0, c.Count)
	case c.Kind == coll.Allreduce, c.Kind == coll.Reduce && rank == c.Root:
		a.want = c.reduction(c.Ranks, 0, c.Count)
	}
}

func (c Case) scattered(a *Arguments, rank int) {
	counts, start, total := c.counts(0, rank)
	a.Recv, a.want = c.blank(counts[rank]), data(c.Root, start, counts[rank])
	if c.Kind == coll.ReduceScatter {
		a.want = c.reduction(c.Ranks, start, counts[rank])
	} else if rank != c.Root {
		return
	}
	a.Send, a.SendCounts = c.view(data(rank, 0, total)), counts
	// A ReduceScatter has two ways to be in place.
	if c.InPlace && c.Kind == coll.ReduceScatter && rank%2 == 0 {
		a.Recv = a.Send
	} else if c.InPlace {
		a.Recv = a.Send.part(start, counts[rank])
	}
}

func (c Case) gathered(a *Arguments, rank int) {
	counts, start, total := c.counts(0, rank)
	own := data(rank, 0, counts[rank])
	a.Send = c.view(own)
	if c.Rooted() && rank != c.Root {
		return
	}
	a.Recv, a.RecvCounts = c.blank(total), counts
	for from, count := range counts {
		a.want = append(a.want, data(from, 0, count)...)
	}
	if c.InPlace {
		a.Send = a.Recv.part(start, len(own))
		a.Send.set(own)
	}
}

// Check judges the buffers after a call that succeeded.
func (a *Arguments) Check() error {
	want := View{slices.Clone(a.held), a.Recv.Count, a.Recv.Stride}
	want.set(a.want)
	for i, got := range a.Recv.Memory {
		if got != want.Memory[i] {
			return fmt.Errorf("element %d of the receive buffer's memory is %#x, not %#x", i, got, want.Memory[i])
		}
	}
	return a.CheckSent()
}

// CheckSent judges them after any call.
func (a *Arguments) CheckSent() error {
	if !a.inPlace && !slices.Equal(a.Send.Memory, a.sent) {
		return fmt.Errorf("a buffer of %d elements that was only sent has changed", a.Send.Count)
	}
	return nil
}
