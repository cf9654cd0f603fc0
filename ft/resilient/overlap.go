package resilient

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/value"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

// compareOverlaps is a collective that refuses a Save whose ranks disagree on an element. part is this rank's.
// The two digests of an overlap cancel if they are equal, so one word shows that all are, and no data moves.
func (e *Epoch) compareOverlaps(ctx context.Context, p *layerPlan, part []byte, operands []operand) error {
	if len(p.overlaps) == 0 {
		return nil
	}
	var sum uint64
	digests := e.digestOverlaps(p, part, operands)
	for _, d := range digests {
		sum ^= d
	}
	if err := e.private.Allreduce(ctx, ft.Value(&sum), ft.Value(&sum), ft.BitXor); err != nil || sum == 0 {
		return e.interrupt(err)
	}
	differences := make([]uint64, len(p.overlaps))
	for i, d := range digests {
		differences[p.ownOverlaps[i]] = d
	}
	if err := e.private.Allreduce(ctx, ft.Slice(differences), ft.Slice(differences), ft.BitXor); err != nil {
		return e.interrupt(err)
	}
	o := p.overlaps[slices.IndexFunc(differences, func(d uint64) bool { return d != 0 })]
	kept, again := o.Sides[0], o.Sides[1]
	if p.scheme.parts[kept.Part][kept.Number].Encoded() {
		return fault.Invalid("the Value %q is saved by rank %d and again by rank %d, and differs; use Own for a rank's own state", o.Name, kept.Part, again.Part)
	}
	return fault.Invalid("elements %v of %q are saved by rank %d and again by rank %d, with different values; "+
		"give each rank's data its own Offset", kept.Box, o.Name, kept.Part, again.Part)
}

// digestOverlaps gives, for each of this rank's overlaps, the XOR of the digests of the sides that it has.
func (e *Epoch) digestOverlaps(p *layerPlan, part []byte, operands []operand) []uint64 {
	digests := make([]uint64, len(p.ownOverlaps))
	var last [2]struct { // state that every rank saves is the same side of many overlaps in a row
		side   *layout.Side
		digest uint64
	}
	for i, number := range p.ownOverlaps {
		for j := range last {
			side, known := &p.overlaps[number].Sides[j], &last[j]
			if side.Part != e.work.Rank() {
				continue
			}
			if known.side == nil || known.side.Number != side.Number || !known.side.Equal(side.Box) {
				known.side, known.digest = side, operands[p.pieces[side.Number-p.kept]].digestOf(side.In(part))
			}
			digests[i] ^= value.Mix(known.digest, uint64(number))
		}
	}
	return digests
}

// digestOf takes some elements of the operand's copy.
func (o *operand) digestOf(elements datatype.Buffer) uint64 {
	if o.goValue != nil {
		return o.digest
	}
	data, contiguous := elements.Contiguous()
	if !contiguous {
		data = make([]byte, elements.Size())
		elements.Pack(data, 0)
	}
	o.buffer.Type().ClearPadding(data)
	hash := xxhash.New()
	// Its assembly cannot be preempted.
	for piece := range slices.Chunk(data, 1<<20) {
		_, _ = hash.Write(piece) // never fails
	}
	return hash.Sum64()
}
