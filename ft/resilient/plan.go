package resilient

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

// A plan is what the ranks work out from their pieces. It serves every Save until some rank's pieces change.
type plan struct {
	own request
	// layers has a constant one only while there are constants that the checkpoint lacks.
	layers [layerCount]*layerPlan
}

type layerPlan struct {
	scheme *scheme
	// This rank's part has so many chunks from the last checkpoint, followed by those of these pieces.
	kept   int
	pieces []int
	// overlaps are those among new chunks, and ownOverlaps the indices of the ones that involve this rank.
	overlaps    []layout.Overlap
	ownOverlaps []int
}

func (e *Epoch) newPlan(s survey) (*plan, error) {
	var constants *scheme
	if l := e.store.current().layers[constant]; e.placed && l != nil {
		constants = l.scheme
	}
	p := &plan{own: s[e.work.Rank()].request}
	var err error
	p.layers[changing], err = e.planLayer(s, nil, func(_ *layout.Chunk, marked bool) bool { return !marked })
	if err != nil {
		return nil, err
	}
	added := false
	if p.layers[constant], err = e.planLayer(s, constants, func(c *layout.Chunk, marked bool) bool {
		wanted := marked && (constants == nil || constants.index.Check(c) != nil)
		added = added || wanted
		return wanted
	}); err != nil {
		return nil, err
	}
	for _, name := range p.layers[changing].scheme.index.Names() {
		if _, both := p.layers[constant].scheme.index.Len(name); both {
			return nil, fault.Invalid("%q is saved both as Constant and not", name)
		}
	}
	if !added {
		p.layers[constant] = nil
	}
	return p, nil
}

// planLayer adds the chunks that it takes to those of old, which may be nil.
func (e *Epoch) planLayer(s survey, old *scheme, takes func(c *layout.Chunk, constant bool) bool) (*layerPlan, error) {
	p, own := &layerPlan{}, e.work.Rank()
	parts, kept := make([][]layout.Chunk, len(s)), make([]int, len(s))
	for rank, r := range s {
		if old != nil {
			parts[rank], kept[rank] = slices.Clip(old.parts[rank]), len(old.parts[rank])
		}
		for i := range r.chunks {
			if takes(&r.chunks[i], r.constant[i]) {
				if parts[rank] = append(parts[rank], r.chunks[i]); rank == own {
					p.pieces = append(p.pieces, i)
				}
			}
		}
	}
	var err error
	if p.scheme, err = newScheme(parts, e.placement()); err != nil {
		return nil, fault.Invalid("%v", err)
	}
	p.kept = kept[own]
	for _, o := range p.scheme.index.Overlaps() {
		if a, b := o.Sides[0], o.Sides[1]; a.Number >= kept[a.Part] && b.Number >= kept[b.Part] {
			if a.Part == own || b.Part == own {
				p.ownOverlaps = append(p.ownOverlaps, len(p.overlaps))
			}
			p.overlaps = append(p.overlaps, o)
		}
	}
	return p, nil
}

func (e *Epoch) placement() *placement {
	if e.place == nil {
		e.place = newPlacement(e.domains, e.config.Copies, e.config.Parity)
		e.place.startedAs = e.startedAs
		e.place.seenBy(e.work.Rank())
	}
	return e.place
}
