package coll

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// The collectives of an intercommunicator. The first rank of each group leads it.

// groups returns this rank's group, and the ranks of the other.
func (p *plan) groups() (local view, remote []int) {
	all := make([]int, p.ranks)
	for rank := range all {
		all[rank] = rank
	}
	near, far := all[:p.boundary], all[p.boundary:]
	if p.rank >= p.boundary {
		near, far = far, near
	}
	return view{rank: p.rank - near[0], ranks: len(near), members: near}, far
}

func (k Kind) rooted() bool {
	return slices.Contains([]Kind{Bcast, Reduce, Gather, Gatherv, Scatter, Scatterv}, k)
}

func (p *plan) checkAcross(call *Call) error {
	p.boundary = call.Boundary
	p.signature.add(p.boundary) // a strict call takes the two groups for one
	local, remote := p.groups()
	switch {
	case p.inPlace:
		return fault.Invalid("nothing is in place between two groups")
	case p.root == p2p.ProcNull:
		return nil
	case p.kind.rooted() && p.root != p.rank && !slices.Contains(remote, p.root):
		return fault.Invalid("root %d is another rank of this group", p.root)
	}
	switch p.kind {
	case Bcast:
		return p.checkLooseBcast(call)
	case Reduce, Allreduce, ReduceScatter:
		return p.checkReductionAcross(call, local)
	case Allgather, Allgatherv:
		return p.checkAllgatherAcross(call, len(remote))
	case Alltoall, Alltoallv, Alltoallw:
		return p.checkNeighbors(call, remote, remote)
	case Gather, Gatherv:
		if p.rank == p.root {
			return p.checkNeighbors(call, remote, nil)
		}
		call.SendCounts = []int{call.Send.Size()}
		return p.checkNeighbors(call, nil, []int{p.root})
	case Scatter, Scatterv:
		if p.rank == p.root {
			return p.checkNeighbors(call, nil, remote)
		}
		call.RecvCounts = []int{call.Recv.Size()}
		return p.checkNeighbors(call, []int{p.root}, nil)
	default:
		return fault.Invalid("this collective needs one group, and the communicator has two")
	}
}

func (p *plan) checkReductionAcross(call *Call, local view) (err error) {
	switch {
	case p.kind == ReduceScatter:
		if err = p.use(call.Send, call.Recv); err == nil {
			p.from, err = divideByCounts(input, p.source, call.SendCounts, local.ranks)
		}
		if err != nil {
			return err
		}
		p.size, p.results = p.source.Size(), p.from.of(local.rank).size()
		if p.results > p.target.Size() {
			return truncation(p.rank, p.results, p.target.Size())
		}
		return p.checkOperator(call.Op)
	case p.kind == Reduce && p.rank == p.root:
		// It has no operand, but shares the signature of those that do.
		call.Send = call.Recv
		err = p.checkReduction(call)
		p.source = p.source.Part(0, 0)
		return err
	}
	return p.checkReduction(call)
}

func (p *plan) checkAllgatherAcross(call *Call, remote int) (err error) {
	if err = p.use(call.Send, call.Recv); err == nil {
		p.to, err = p.cut(output, p.target, call.RecvCounts, remote)
	}
	p.size, p.unsized = p.source.Size(), true
	return err
}

func (b *builder) across(p *plan) {
	local, remote := p.groups()
	own, whole := place{input, 0, b.size}, place{output, 0, b.size}
	switch {
	case b.root == p2p.ProcNull:
	case b.kind == Bcast && b.rank == b.root:
		b.among(view{ranks: len(remote) + 1, members: append([]int{b.root}, remote...)}, func() { b.bcastFrom(own, 0) })
	case b.kind == Bcast:
		b.among(view{rank: local.rank + 1, ranks: local.ranks + 1, members: append([]int{b.root}, local.members...)}, func() { b.bcastFrom(whole, 0) })
	case b.kind == Reduce && b.rank == b.root:
		b.receive(whole, remote[0])
	case b.kind == Reduce:
		b.among(local, func() { own = b.treeReduce(own, place{}, 0) })
		if local.rank == 0 {
			b.send(own, b.root)
		}
	case b.kind == Allreduce:
		b.tradeReductions(whole, local, remote[0])
		b.among(local, func() { b.bcastFrom(whole, 0) })
	case b.kind == ReduceScatter:
		if local.rank == 0 {
			whole = b.temporary(b.size)
		}
		b.tradeReductions(whole, local, remote[0])
		b.among(local, func() { b.shareOut(whole, p.from) })
	case b.kind == Allgather || b.kind == Allgatherv:
		b.send(own, remote[0])
		for i := 0; local.rank == 0 && i < len(remote); i++ {
			b.receive(p.to.of(i), remote[i])
		}
		b.wait()
		b.among(local, func() { b.bcastFrom(p.to.span(0, len(remote)), 0) })
	default:
		b.neighbors(p)
	}
}

// tradeReductions leaves each leader with the reduction of the other's group.
func (b *builder) tradeReductions(theirs place, local view, otherLeader int) {
	partial := place{input, 0, b.size}
	b.among(local, func() { partial = b.treeReduce(partial, place{}, 0) })
	if local.rank == 0 {
		b.exchange(partial, theirs, otherLeader)
	}
}
