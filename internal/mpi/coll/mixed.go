package coll

import "github.com/muster-ft/muster/internal/base/datatype"

// Where Loose and strict calls meet, they must have one signature and one schedule. The strict call takes those of the
// Loose one, and keeps its own checks: a message that is shorter than its receive is still an error.

// signedKind gives Alltoallw the name that a Loose call has for it.
func (p *plan) signedKind() Kind {
	if p.mixed && p.kind == Alltoallw {
		return Alltoallv
	}
	return p.kind
}

// matchLoose follows the checks of a strict call.
func (p *plan) matchLoose() {
	switch {
	case p.mixed && p.kind == Bcast:
		p.unsized = p.size < elasticBcast
	case p.mixed && p.kind == Scatter:
		p.unsized = p.ranks <= elasticScatter
		p.treeless = p.unsized
	}
}

// signMixed has the ranks compare their operators, and the numbers that those take. With no data there are none.
func (p *plan) signMixed(op datatype.Operator) {
	switch t := p.source.Type(); {
	case p.source.Size() == 0 && op.Commutes():
	case p.source.Size() == 0:
		p.signature.add(op.Code()) // it has another schedule
	case op.Custom == nil:
		p.element = t.NumberSize() // a Loose call cuts arrays between any two numbers
		p.signature.add(op.Builtin.CodeOn(t), p.element)
	default:
		p.signature.add(op.Code(), p.element)
	}
}
