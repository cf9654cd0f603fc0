package coll

import (
	"fmt"
	"iter"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
)

// The checks of a Loose call. Programs in C often offer more room than they are sent, and other libraries let them.

const (
	// elasticBcast is the size below which the schedule of a Bcast does not depend on it.
	elasticBcast = 4 * largePiece
	// elasticScatter is the most ranks for which a Scatter gives up its tree, in which all must know the size.
	elasticScatter = 16
)

func truncation(rank, sent, room int) error {
	return fmt.Errorf("%w: rank %d sends %d bytes, where this rank has room for %d", fault.ErrTruncated, rank, sent, room)
}

func (p *plan) checkLoosely(call *Call) error {
	p.loose, p.inPlace = true, call.InPlace
	if call.Boundary > 0 && p.kind != Barrier {
		return p.checkAcross(call)
	}
	switch p.kind {
	case Bcast:
		return p.checkLooseBcast(call)
	case Gather, Gatherv, Allgather, Allgatherv:
		return p.checkLooseGather(call)
	case Scatter, Scatterv:
		return p.checkLooseScatter(call)
	case Alltoall, Alltoallv, Alltoallw:
		return p.checkLooseAlltoall(call)
	case Neighbors:
		return p.checkNeighbors(call, call.Sources, call.Destinations)
	default:
	}
	if call.InPlace {
		call.Send = call.Recv
	}
	return p.checkStrictly(call)
}

// cut divides a buffer among n ranks, equally unless the collective takes counts.
func (p *plan) cut(a area, buffer datatype.Buffer, counts []int, n int) (blocks, error) {
	if p.kind.varies() {
		return divideByCounts(a, buffer, counts, n)
	}
	return blocks{area: a, each: buffer.Size() / max(n, 1)}, nil
}

// fit notes a block of this rank's own that is too long for its place.
func (p *plan) fit(sent, room int) {
	if sent > room {
		p.truncated = truncation(p.rank, sent, room)
	}
}

// narrow leaves out the end of each block of the target, where all ranks must know how long they are.
func (p *plan) narrow() error {
	if p.size > p.to.each {
		return truncation(p.rank, p.size, p.to.each)
	}
	if p.size < p.to.each {
		parts := make([]datatype.Buffer, p.ranks)
		for rank := range parts {
			start := p.to.of(rank).start
			parts[rank] = p.target.Part(start, start+p.size)
		}
		p.target, p.to.each = datatype.Concat(parts...), p.size
	}
	return nil
}

func (p *plan) checkLooseBcast(call *Call) error {
	p.elastic = call.Recv.Size() < elasticBcast
	p.unsized = p.elastic
	return p.checkBcast(call)
}

// shorten has a Bcast pass on only as much as has come. The schedule is shared, so it stays as it is.
func (r *run) shorten(size int) {
	r.size, r.steps = size, slices.Clone(r.steps)
	for i := range r.steps {
		r.steps[i].at.end = min(r.steps[i].at.end, size)
	}
}

func (p *plan) checkLooseGather(call *Call) (err error) {
	receives := p.rank == p.root || p.kind == Allgather || p.kind == Allgatherv
	if err = p.use(onlyIf(!p.inPlace, call.Send), onlyIf(receives, call.Recv)); err != nil {
		return err
	}
	p.size, p.elastic = p.source.Size(), p.kind == Gatherv
	p.to = blocks{area: output, each: p.size}
	if !receives {
		return nil
	}
	if p.to, err = p.cut(output, p.target, call.RecvCounts, p.ranks); err != nil {
		return err
	}
	own := p.to.of(p.rank)
	if p.inPlace {
		p.source, p.size = p.target.Part(own.start, own.end), own.size()
	}
	switch p.kind {
	case Gatherv:
		p.fit(p.size, own.size())
		return nil
	case Allgatherv:
		p.signature.add(p.to.offsets...)
		p.fit(p.size, own.size())
		return p.truncated // the other ranks need that block
	default:
		return p.narrow()
	}
}

func (p *plan) checkLooseScatter(call *Call) (err error) {
	if err = p.use(onlyIf(p.rank == p.root, call.Send), onlyIf(!p.inPlace, call.Recv)); err != nil {
		return err
	}
	p.elastic = p.kind == Scatterv || p.ranks <= elasticScatter
	p.size, p.unsized = p.target.Size(), p.elastic
	p.from = blocks{area: input, each: p.size}
	if p.rank != p.root {
		return nil
	}
	if p.from, err = p.cut(input, p.source, call.SendCounts, p.ranks); err != nil {
		return err
	}
	p.size = p.from.of(p.rank).size()
	if !p.inPlace && p.size > p.target.Size() {
		return truncation(p.rank, p.size, p.target.Size())
	}
	return nil
}

func (p *plan) checkLooseAlltoall(call *Call) (err error) {
	if p.inPlace {
		call.Send, call.SendCounts = call.Recv, call.RecvCounts
	}
	if err = p.cutBoth(call, p.ranks, p.ranks); err != nil {
		return err
	}
	p.size, p.elastic = p.from.of(p.rank).size(), p.kind.varies()
	if !p.elastic {
		return p.narrow()
	}
	p.fit(p.size, p.to.of(p.rank).size())
	return nil
}

// cutBoth takes the buffers that have any blocks.
func (p *plan) cutBoth(call *Call, sources, destinations int) (err error) {
	err = p.use(onlyIf(destinations > 0, call.Send), onlyIf(sources > 0, call.Recv))
	if err == nil && destinations > 0 {
		p.from, err = p.cut(input, p.source, call.SendCounts, destinations)
	}
	if err == nil && sources > 0 {
		p.to, err = p.cut(output, p.target, call.RecvCounts, sources)
	}
	return err
}

func (p *plan) checkNeighbors(call *Call, sources, destinations []int) error {
	p.sources, p.destinations, p.elastic, p.unsized = sources, destinations, true, true
	if err := p.cutBoth(call, len(sources), len(destinations)); err != nil {
		return err
	}
	for to, from := range p.loops() {
		p.fit(from.size(), to.size())
	}
	return nil
}

// loops yields the blocks that this rank sends to itself, each after the one that receives it.
func (p *plan) loops() iter.Seq2[place, place] {
	return func(yield func(to, from place) bool) {
		next := 0
		for i, source := range p.sources {
			if source != p.rank {
				continue
			}
			ahead := slices.Index(p.destinations[next:], p.rank)
			if ahead < 0 || !yield(p.to.of(i), p.from.of(next+ahead)) {
				return
			}
			next += ahead + 1
		}
	}
}
