package rndv

import (
	"slices"

	"github.com/muster-ft/muster/pml/internal/span"
)

// Pieces cuts the range of a get or a put into pieces, which end in any order and may fail. Only the part before
// the first gap counts as moved, so that what is left for the next protocol is one range, with no byte that the
// receiver has counted. Otherwise it could complete while the sender, with chunks unsent, thinks that it can retract.
type Pieces struct {
	uncut span.Span
	// open are the pieces that have not been moved, in order. New ones are cut only while all these are in flight.
	open    []piece
	waiting int
}

type piece struct {
	span.Span
	flying bool
}

// NewPieces begins a range.
func NewPieces(whole span.Span) Pieces { return Pieces{uncut: whole, waiting: whole.Len()} }

// Waiting returns how many bytes are neither moved nor in flight.
func (p *Pieces) Waiting() int { return p.waiting }

// Take puts up to most of the first bytes that are Waiting in flight.
func (p *Pieces) Take(most int) span.Span {
	i := slices.IndexFunc(p.open, func(c piece) bool { return !c.flying })
	from := &p.uncut
	if i >= 0 {
		from = &p.open[i].Span
	} else {
		i = len(p.open)
	}
	taken := span.Span{Start: from.Start, End: min(from.End, from.Start+most)}
	from.Start = taken.End
	p.open = slices.Insert(p.open, i, piece{taken, true})
	p.waiting -= taken.Len()
	p.tidy()
	return taken
}

// End takes the result of a piece in flight. All but its first moved bytes wait again.
func (p *Pieces) End(taken span.Span, moved int) {
	i := slices.Index(p.open, piece{taken, true})
	p.open[i] = piece{Span: span.Span{Start: taken.Start + moved, End: taken.End}}
	p.waiting += taken.Len() - moved
	p.tidy()
}

func (p *Pieces) tidy() {
	p.open = slices.DeleteFunc(p.open, func(c piece) bool { return c.Len() == 0 })
}

// Reached returns the offset before which everything has been moved.
func (p *Pieces) Reached() int {
	if len(p.open) > 0 {
		return p.open[0].Start
	}
	return p.uncut.Start
}
