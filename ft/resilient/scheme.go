package resilient

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

// A scheme is what all ranks know of a layer: a part for each rank of some epoch, and who holds what. Its segments
// are numbered: first the parts, and then the parity shards of each stripe.
type scheme struct {
	parts [][]layout.Chunk
	sizes []int
	index *layout.Index
	*placement
}

func newScheme(parts [][]layout.Chunk, p *placement) (*scheme, error) {
	s := &scheme{parts: parts, placement: p}
	for _, chunks := range parts {
		s.sizes = append(s.sizes, layout.SizeOf(chunks))
	}
	var err error
	s.index, err = layout.NewIndex(parts)
	return s, err
}

func (s *scheme) sizeOf(number int) int {
	if number < len(s.parts) {
		return s.sizes[number]
	}
	return s.stripeBytes((number - len(s.parts)) / s.parity)
}

// newLayer makes room for this rank's segments, except those that it already has.
func (e *Epoch) newLayer(s *scheme, has map[int]*segment) *layer {
	l := &layer{s, map[int]*segment{}}
	var numbers, sizes []int
	for _, number := range s.held {
		if l.segments[number] = has[number]; has[number] == nil {
			numbers, sizes = append(numbers, number), append(sizes, s.sizeOf(number))
		}
	}
	for i, made := range e.store.provide(sizes) {
		l.segments[numbers[i]] = made
	}
	return l
}

// describe tells a replacement all of a version but its data.
func (v *version) describe() []byte {
	b := wire.AppendNumbers(nil, v.step, v.constantsFrom.epoch, v.constantsFrom.sequence)
	for _, l := range v.eachLayer() {
		b = wire.AppendNumbers(wire.AppendInts(b, l.startedAs), l.parity, len(l.groups[0]))
		for part, chunks := range l.parts {
			b = layout.AppendChunks(wire.AppendNumbers(b, l.groups[part]...), chunks)
		}
	}
	return b
}

// learn reads what describe gave.
func (v *version) learn(description []byte) error {
	in := wire.NewReader(description)
	step, constantsFrom := int(in.Uint()), versionID{int(in.Uint()), int(in.Uint())}
	var layers [layerCount]*layer
	for i := 0; i == changing || i < layerCount && in.More(); i++ {
		p := &placement{startedAs: in.Ints()}
		n := len(p.startedAs)
		parity, width := in.Below(n), in.Below(n+1)
		if p.parity = parity; width <= parity {
			return wire.ErrMalformed
		}
		var parts [][]layout.Chunk
		for len(parts) < n && in.More() {
			group := make([]int, width)
			for j := range group {
				group[j] = in.Below(n)
			}
			p.groups, parts = append(p.groups, group), append(parts, layout.ReadChunks(&in))
		}
		s, err := newScheme(parts, p)
		if err != nil || len(parts) < n {
			return wire.ErrMalformed
		}
		layers[i] = &layer{s, map[int]*segment{}}
	}
	if err := in.Err(); err != nil {
		return err
	}
	v.step, v.constantsFrom, v.layers = step, constantsFrom, layers
	return nil
}
