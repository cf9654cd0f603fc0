package coll

import (
	"cmp"

	"github.com/muster-ft/muster/internal/datatype"
	"github.com/muster-ft/muster/internal/fault"
)

// Kind is a collective. The values enter signatures, so they are on the wire.
type Kind uint8

// The collectives. Dup is a Barrier and Split an Allgather that match only their like.
const (
	Barrier Kind = iota + 1
	Bcast
	Reduce
	Allreduce
	Gather
	Gatherv
	Allgather
	Allgatherv
	Dup
	Split
)

// Call holds a collective's arguments. Bcast's buffer is Recv.
type Call struct {
	Kind Kind
	// Name is the call that errors will name.
	Name       string
	Send, Recv datatype.Buffer
	Op         datatype.Op
	Root       int
	Counts     []int
}

// plan is a checked call: what the runner needs beside the steps.
type plan struct {
	schedule
	// source and target are the buffers that this rank uses, and results is how much of target is filled.
	source, target datatype.Buffer
	results        int
	own            place // of the input in the output, when in place
	kernel         datatype.Kernel
	// signature sums up what every rank must agree on.
	signature signature
}

type signature uint64

func (s *signature) add(n int) { *s = (*s ^ signature(n)) * 0x9e3779b97f4a7c15 }

func (s signature) meta() uint32 { return uint32(s >> 32) }

// build checks a call and writes its schedule.
func (p *plan) build(call *Call) error {
	if call.Root < 0 || call.Root >= p.ranks {
		return fault.Invalid("root %d is not between 0 and %d", call.Root, p.ranks-1)
	}
	p.signature.add(int(call.Kind))
	p.signature.add(call.Root)
	switch call.Kind {
	case Barrier, Dup:
		p.barrier()
		return nil
	case Bcast:
		return p.buildBcast(call)
	case Reduce, Allreduce:
		return p.buildReduction(call)
	case Gather, Gatherv, Allgather, Allgatherv, Split:
	}
	return p.buildGather(call)
}

func (p *plan) buildBcast(call *Call) error {
	size := call.Recv.Size()
	if p.rank == call.Root {
		p.source = call.Recv
	} else {
		p.target, p.results = call.Recv, size
	}
	p.signature.add(size)
	p.bcast(size, call.Root)
	return cmp.Or(p.source.Err(), p.target.WriteErr())
}

func (p *plan) buildReduction(call *Call) (err error) {
	p.source = call.Send
	size, element := p.source.Size(), p.source.Type()
	if err := p.source.Err(); err != nil {
		return err
	}
	if call.Kind == Allreduce || p.rank == call.Root {
		if err := p.receiveInto(call.Recv, size, true, place{output, 0, size}); err != nil {
			return err
		}
		if size > 0 && p.target.Type() != element {
			return fault.Invalid("the send buffer holds %v, and the receive buffer %v", element, p.target.Type())
		}
	}
	if p.kernel, err = call.Op.Kernel(element); err != nil {
		return err
	}
	p.signature.add(size)
	p.signature.add(int(call.Op))
	if size > 0 {
		p.signature.add(element.Scalar())
	}
	if call.Kind == Reduce {
		p.reduce(size, call.Root)
	} else {
		p.allreduce(size, p.source.ElementSize())
	}
	return nil
}

func (p *plan) buildGather(call *Call) (err error) {
	p.source = call.Send
	size := p.source.Size()
	if err := p.source.Err(); err != nil {
		return err
	}
	rooted, varying := call.Kind == Gather || call.Kind == Gatherv, call.Kind == Gatherv || call.Kind == Allgatherv
	b := blocks{each: size}
	if !rooted || p.rank == call.Root {
		if varying {
			if b, err = p.blocksOf(call); err != nil {
				return err
			}
		}
		if err := p.receiveInto(call.Recv, b.span(0, p.ranks).size(), !varying, b.span(p.rank, p.rank+1)); err != nil {
			return err
		}
	}
	if !varying {
		p.signature.add(size)
	}
	if rooted {
		p.gather(size, b, call.Root)
		return nil
	}
	for _, offset := range b.offsets {
		p.signature.add(offset)
	}
	p.allgather(b)
	return nil
}

func (p *plan) blocksOf(call *Call) (blocks, error) {
	if err := call.Recv.Err(); err != nil {
		return blocks{}, err
	}
	if len(call.Counts) != p.ranks {
		return blocks{}, fault.Invalid("%d counts for %d ranks", len(call.Counts), p.ranks)
	}
	element := call.Recv.ElementSize()
	b := blocks{offsets: make([]int, p.ranks+1)}
	for rank, count := range call.Counts {
		switch {
		case count < 0:
			return blocks{}, fault.Invalid("the count of rank %d is %d", rank, count)
		case count > (call.Recv.Size()-b.offsets[rank])/element:
			return blocks{}, fault.Invalid("the counts add up to more than the receive buffer's %d elements", call.Recv.Size()/element)
		}
		b.offsets[rank+1] = b.offsets[rank] + count*element
	}
	if own := b.span(p.rank, p.rank+1).size(); own != call.Send.Size() {
		return blocks{}, fault.Invalid("this rank sends %d bytes, and its count of %d stands for %d",
			call.Send.Size(), call.Counts[p.rank], own)
	}
	return b, nil
}

// receiveInto checks a buffer for so many bytes of results, of which own may be the send buffer itself.
func (p *plan) receiveInto(recv datatype.Buffer, results int, exact bool, own place) error {
	if err := recv.WriteErr(); err != nil {
		return err
	}
	if exact && recv.Size() != results {
		return fault.Invalid("the receive buffer holds %d bytes, and the result has %d", recv.Size(), results)
	}
	p.target, p.results, p.own = recv, results, own
	switch datatype.Relate(p.source, recv, own.start) {
	case datatype.Within:
		p.inPlace = true
	case datatype.Overlapping:
		return fault.Invalid("the send and receive buffers overlap, but not in the way that means in place")
	case datatype.Apart:
	}
	return nil
}
