package coll

import (
	"cmp"
	"fmt"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// plan is a checked call.
type plan struct {
	shape
	rank, ranks int
	// source and target are the buffers that this rank uses, and results is how much of target is filled.
	source, target datatype.Buffer
	results        int
	// from and to divide them among the ranks, where the collective does.
	from, to blocks
	// sources and destinations are the ranks of those blocks, unless there is one for each rank.
	sources, destinations []int
	// own is where in the output the input lies, when in place.
	own     int
	builtin datatype.Op
	kernel  datatype.Kernel
	custom  *datatype.Custom // in place of the kernel

	signature signature
	meta      uint32
	// unsized says that the ranks need not agree on size.
	unsized bool
	loose   bool
	// mixed is the Site's Mixed.
	mixed bool
	// truncated is the result of a collective that runs to its end although a block did not fit.
	truncated error
}

var errOverlap = fault.Invalid("the send and receive buffers overlap, but not in a way that means in place")

// check fills in the plan, or says what is wrong with the call.
func (p *plan) check(call *Call) (err error) {
	if (call.Root < 0 || call.Root >= p.ranks) && (call.Boundary == 0 || call.Root != p2p.ProcNull) {
		return fault.Invalid("root %d is not between 0 and %d", call.Root, p.ranks-1)
	}
	p.kind, p.root, p.unsized = call.Kind, call.Root, call.Kind.varies()
	p.signature.add(int(p.signedKind()), call.Root)
	if call.Loose {
		err = cmp.Or(call.Err, p.checkLoosely(call))
	} else {
		err = cmp.Or(call.Err, p.checkStrictly(call), p.checkTypes())
		p.matchLoose()
	}
	if p.unsized {
		p.meta = p.signature.meta(0)
	} else {
		p.meta = p.signature.meta(p.size)
	}
	return err
}

func (p *plan) checkStrictly(call *Call) (err error) {
	switch call.Kind {
	case Barrier, Dup, Fence, FreeWindow, Neighbors:
	case Bcast:
		err = p.checkBcast(call)
	case Reduce, Allreduce, Scan, Exscan:
		err = p.checkReduction(call)
	case ReduceScatter:
		err = p.checkReduceScatter(call)
	case Gather, Gatherv, Allgather, Allgatherv, Split, NewWindow:
		err = p.checkGather(call)
	case Scatter, Scatterv:
		err = p.checkScatter(call)
	case Alltoall, Alltoallv, Alltoallw:
		err = p.checkAlltoall(call)
	}
	return err
}

// checkTypes compares the kinds of number in the buffers, and has the ranks compare theirs where
// each is sure to have some.
func (p *plan) checkTypes() error {
	source, target := p.source.Type(), p.target.Type()
	switch {
	case p.kind == Alltoallw:
	case p.source.Size() > 0 && p.target.Size() > 0 && source.Scalar() != target.Scalar():
		return fault.Invalid("the send buffer holds %v, and the receive buffer %v", source, target)
	case p.mixed: // a Loose call has only bytes
	case p.kind == Allgatherv && p.results > 0, !p.kind.varies() && p.target.Size() > 0:
		p.signature.add(target.Scalar())
	case !p.kind.varies() && p.source.Size() > 0:
		p.signature.add(source.Scalar())
	}
	return nil
}

// use takes the buffers that this rank needs, and reports one that cannot serve.
func (p *plan) use(source, target datatype.Buffer) error {
	p.source, p.target = source, target
	if err := source.Err(); err != nil {
		return err
	}
	return target.WriteErr()
}

// onlyIf returns a buffer that this rank needs, and an empty one for a buffer that it ignores.
func onlyIf(needed bool, b datatype.Buffer) datatype.Buffer {
	if needed {
		return b
	}
	return datatype.Buffer{}
}

// relate notes whether small is the part of large at an offset. Any other overlap is an error.
func (p *plan) relate(small, large datatype.Buffer, offset int) error {
	if p.loose {
		return nil
	}
	relation := datatype.Relate(small, large, offset)
	if relation == datatype.Overlapping {
		return errOverlap
	}
	p.inPlace = relation == datatype.Within
	return nil
}

func (p *plan) checkBcast(call *Call) error {
	isRoot := p.rank == p.root
	err := p.use(onlyIf(isRoot, call.Recv), onlyIf(!isRoot, call.Recv))
	p.size, p.results = call.Recv.Size(), p.target.Size()
	return err
}

func (p *plan) checkOperator(op datatype.Operator) (err error) {
	element := p.source.Type()
	if p.target.Size() > 0 && p.target.Type() != element {
		return fault.Invalid("the send buffer holds %v, and the receive buffer %v", element, p.target.Type())
	}
	p.element, p.ordered, p.custom = op.ElementSize(p.source), !op.Commutes(), op.Callback()
	switch {
	case p.mixed:
		p.signMixed(op)
	case p.source.Size() > 0:
		p.signature.add(op.Code(), element.Scalar(), p.element)
	default:
		p.signature.add(op.Code())
	}
	p.builtin = op.Builtin
	p.kernel, err = op.Reduction(p.source)
	return err
}

func (p *plan) checkReduction(call *Call) error {
	// Rank 0 has no result in an exclusive scan, so its buffer is left alone.
	receives := p.kind == Allreduce || p.kind == Scan || (p.rank == p.root) == (p.kind == Reduce)
	if err := p.use(call.Send, onlyIf(receives, call.Recv)); err != nil {
		return err
	}
	p.size, p.results = p.source.Size(), p.target.Size()
	if err := p.checkOperator(call.Op); err != nil || !receives {
		return err
	}
	if p.results != p.size {
		return fault.Invalid("the receive buffer holds %d bytes, and the result has %d (%d elements and %d)",
			p.results, p.size, p.results/p.element, p.size/p.element)
	}
	return p.relate(p.source, p.target, 0)
}

func (p *plan) checkReduceScatter(call *Call) (err error) {
	if err = p.use(call.Send, call.Recv); err == nil {
		err = p.checkOperator(call.Op)
	}
	if err == nil {
		p.from, err = p.divide(input, p.source, call.SendCounts, 0)
	}
	if err != nil {
		return err
	}
	p.signature.add(p.from.offsets...)
	p.results = p.from.of(p.rank).size()
	if p.target.Size() < p.results {
		return fault.Invalid("the receive buffer holds %d bytes, and this rank's count stands for %d (%d elements and %d)",
			p.target.Size(), p.results, p.target.Size()/p.element, p.results/p.element)
	}
	if p.target.Size() > p.source.Size() {
		return p.relate(p.source, p.target, 0)
	}
	// The result may also go to the rank's own block.
	if p.relate(p.target, p.source, 0) == nil || p.target.Size() == p.results && p.relate(p.target, p.source, p.from.of(p.rank).start) == nil {
		return nil
	}
	return errOverlap
}

func (p *plan) checkGather(call *Call) (err error) {
	receives := p.rank == p.root || p.kind != Gather && p.kind != Gatherv
	if err := p.use(call.Send, onlyIf(receives, call.Recv)); err != nil {
		return err
	}
	p.size = p.source.Size()
	p.to = blocks{area: output, each: p.size}
	if !receives {
		return nil
	}
	if p.to, err = p.share(output, p.target, call.RecvCounts); err != nil {
		return err
	}
	if p.kind == Allgatherv {
		p.signature.add(p.to.offsets...)
	}
	p.results, p.own = p.to.span(0, p.ranks).size(), p.to.of(p.rank).start
	return p.relate(p.source, p.target, p.own)
}

func (p *plan) checkScatter(call *Call) (err error) {
	if err := p.use(onlyIf(p.rank == p.root, call.Send), call.Recv); err != nil {
		return err
	}
	p.size, p.results = p.target.Size(), p.target.Size()
	p.from = blocks{area: input, each: p.size}
	if p.rank != p.root {
		return nil
	}
	if p.from, err = p.share(input, p.source, call.SendCounts); err != nil {
		return err
	}
	if err = p.relate(p.target, p.source, p.from.of(p.rank).start); p.inPlace {
		p.target, p.results = datatype.Buffer{}, 0
	}
	return err
}

func (p *plan) checkAlltoall(call *Call) (err error) {
	if err := p.use(call.Send, call.Recv); err != nil {
		return err
	}
	p.size = p.source.Size() / p.source.ElementSize() / p.ranks * p.source.ElementSize()
	if p.from, err = p.divide(input, p.source, call.SendCounts, p.size); err != nil {
		return err
	}
	p.size = p.from.of(p.rank).size()
	if p.to, err = p.share(output, p.target, call.RecvCounts); err != nil {
		return err
	}
	p.results = p.to.span(0, p.ranks).size()
	if datatype.Intersect(p.source, p.target) {
		return fault.Invalid("the send and receive buffers overlap")
	}
	return nil
}

// share divides the large buffer of a gather or scatter, in which this rank's block is its own data.
func (p *plan) share(a area, large datatype.Buffer, counts []int) (blocks, error) {
	all, err := p.divide(a, large, counts, p.size)
	if err == nil && all.of(p.rank).size() != p.size {
		err = fault.Invalid("the %s count of rank %d is %d, and this rank's own block has %s",
			bufferNames[a], p.rank, counts[p.rank], amount(p.size, large))
	}
	return all, err
}

// amount gives so many bytes as elements of a buffer, if they are whole ones.
func amount(bytes int, b datatype.Buffer) string {
	if bytes%b.ElementSize() != 0 {
		return fmt.Sprint(bytes, " bytes")
	}
	return fmt.Sprint(bytes/b.ElementSize(), " elements")
}

var bufferNames = [...]string{input: "send", output: "receive"}

// divide cuts a buffer by counts, which need not fill it, or else into blocks of each bytes, which must.
func (p *plan) divide(a area, buffer datatype.Buffer, counts []int, each int) (blocks, error) {
	size, element := buffer.Size(), buffer.ElementSize()
	switch {
	case !p.kind.varies() && size != each*p.ranks:
		return blocks{}, fault.Invalid("the %s buffer holds %d elements, which is not %s for each of %d ranks",
			bufferNames[a], size/element, amount(each, buffer), p.ranks)
	case !p.kind.varies():
		return blocks{area: a, each: each}, nil
	}
	return divideByCounts(a, buffer, counts, p.ranks)
}

func divideByCounts(a area, buffer datatype.Buffer, counts []int, ranks int) (blocks, error) {
	if len(counts) != ranks {
		return blocks{}, fault.Invalid("the %s buffer has %d counts for %d ranks", bufferNames[a], len(counts), ranks)
	}
	size, element := buffer.Size(), buffer.ElementSize()
	all := blocks{area: a, offsets: make([]int, ranks+1)}
	for rank, count := range counts {
		switch {
		case count < 0:
			return blocks{}, fault.Invalid("the %s count of rank %d is %d", bufferNames[a], rank, count)
		case count > (size-all.offsets[rank])/element:
			return blocks{}, fault.Invalid("the counts add up to more than the %s buffer's %d elements: that of rank %d is %d, and %d are left",
				bufferNames[a], size/element, rank, count, (size-all.offsets[rank])/element)
		}
		all.offsets[rank+1] = all.offsets[rank] + count*element
	}
	return all, nil
}
