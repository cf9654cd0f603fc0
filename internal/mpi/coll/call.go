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
)

// varies reports a collective that takes counts.
func (k Kind) varies() bool { return k >= Gatherv }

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
}

// shape is all that a schedule depends on, apart from the group and any counts.
type shape struct {
	kind Kind
	// inPlace says that one of the input and output is the other, or this rank's part of it.
	inPlace bool
	// ordered says that the operator does not commute.
	ordered bool
	root    int
	// size is the bytes of one rank's data, and element of what a reduction must not cut.
	size, element int
}

// write returns the schedule of a checked call.
func (p *plan) write(v view, site Site) *schedule {
	b, hosts := builder{view: v, shape: p.shape}, site.Hosts
	switch p.kind {
	case Barrier, Dup, Fence, FreeWindow:
		b.barrier(site)
	case Bcast:
		b.bcast(site)
	case Reduce:
		b.reduce(hosts)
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
	case Alltoall, Alltoallv:
		b.alltoall(p.from, p.to)
	}
	b.wait()
	b.postAhead()
	return &b.schedule
}
