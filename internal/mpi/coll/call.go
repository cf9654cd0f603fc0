package coll

import (
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// Kind is a collective. The values enter signatures, so they are on the wire.
type Kind uint8

// The collectives. Dup is a Barrier, and Split and NewWindow are Allgathers, that match only their
// like; so are a window's Fence and Free.
const (
	Barrier Kind = iota + 1
	Bcast
	Reduce
	Allreduce
	Scan
	Exscan
	Gather
	Scatter
	Allgather
	Alltoall
	Dup
	Split
	NewWindow
	Fence
	FreeWindow

	Gatherv
	Scatterv
	Allgatherv
	Alltoallv
	ReduceScatter
	// Alltoallw is an Alltoallv whose buffers may hold any types.
	Alltoallw
	// Neighbors sends the blocks of Send to Destinations, and receives those of Recv from Sources. It is always Loose.
	Neighbors
)

// varies reports a collective that takes counts.
func (k Kind) varies() bool { return k >= Gatherv }

// reduces reports a collective that takes an operator.
func (k Kind) reduces() bool { return k >= Reduce && k <= Exscan || k == ReduceScatter }

// Call holds a collective's arguments. Bcast's buffer is Recv.
type Call struct {
	Kind Kind
	// Name is the call that errors will name.
	Name                   string
	Send, Recv             datatype.Buffer
	SendCounts, RecvCounts []int
	Op                     datatype.Operator
	Root                   int
	// Err is a bad argument that the caller has found.
	Err error
	// Listener, if set, takes the result of Start, whose request is then of no use.
	Listener p2p.Listener

	// Loose has the rules of MPI apply, to buffers of bytes. They are not compared, so InPlace alone says that they share
	// memory. A block that is received may be longer than what comes for it; one that is shorter gives ErrTruncated.
	Loose bool
	// InPlace takes this rank's data from Recv, and ignores Send. A Scatter leaves it in Send, and ignores Recv.
	InPlace bool
	// Boundary, in a Loose call, makes two groups of the ranks below it and the rest, and each gets the other's data. Counts
	// are for the other group, except in a ReduceScatter. The ranks beside a root pass p2p.ProcNull as Root.
	Boundary int
	// Sources and Destinations may have p2p.ProcNull, and a rank more than once: its blocks then match in order.
	Sources, Destinations []int
}

// shape is all that a schedule depends on, apart from the group and any counts.
type shape struct {
	kind Kind
	// inPlace says that one of the input and output is the other, or this rank's part of it.
	inPlace bool
	// ordered says that the operator does not commute.
	ordered bool
	// elastic says that a message may be shorter than its receive.
	elastic bool
	// treeless says that some rank's call is elastic, though this one may not be.
	treeless bool
	// boundary is that of an intercommunicator, or zero.
	root, boundary int
	// size is the bytes of one rank's data, and element of what a reduction must not cut.
	size, element int
}

// write returns the schedule of a checked call.
func (p *plan) write(v view, site Site) *schedule {
	b := builder{view: v, shape: p.shape}
	if p.boundary > 0 {
		b.across(p)
	} else {
		b.within(p, site)
	}
	b.wait()
	b.postAhead()
	return &b.schedule
}

// within writes a collective among all the ranks.
func (b *builder) within(p *plan, site Site) {
	switch p.kind {
	case Barrier, Dup, Fence, FreeWindow:
		b.barrier(site)
	case Bcast:
		b.bcast(site)
	case Reduce:
		b.reduce(site)
	case Allreduce:
		b.allreduce(site)
	case ReduceScatter:
		b.reduceScatter(p.from)
	case Scan, Exscan:
		b.scan(p.kind == Scan)
	case Gather, Gatherv:
		b.gather(p.to)
	case Scatter, Scatterv:
		b.scatter(p.from)
	case Allgather, Allgatherv, Split, NewWindow:
		if !p.kind.varies() && b.byStar(site) {
			b.allgatherByStar(p.to)
		} else {
			b.allgather(p.to)
		}
	case Alltoall, Alltoallv, Alltoallw:
		b.alltoall(p.from, p.to)
	case Neighbors:
		b.neighbors(p)
	}
}
