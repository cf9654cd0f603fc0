package layout

import (
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// A Region is where the elements of a box lie in some data that holds a larger box, its frame.
type Region struct {
	Box
	frame       Box
	at, element int // at is where the frame's data begins
}

// In describes the region's bytes.
func (r Region) In(data []byte) datatype.Buffer {
	data = data[r.at:][:r.frame.Volume()*r.element]
	if r.Equal(r.frame) {
		return datatype.Bytes(data)
	}
	start := append(slices.Clone(r.Start), 0)
	for d, first := range r.frame.Start {
		start[d] -= first
	}
	return datatype.Subarray(data, append(slices.Clip(r.frame.Size), r.element), start, append(slices.Clip(r.Size), r.element))
}

// regions divides a chunk, whose data begins at some byte, into boxes of an array of the given shape.
func (c *Chunk) regions(shape []int, at int) []Region {
	if c.Volume() == 0 {
		return nil
	}
	if c.Shape != nil || shape == nil {
		return []Region{{c.Box, c.Box, at, c.Element}}
	}
	var regions []Region
	for _, b := range boxesOf(shape, c.Start[0], c.end(0)) {
		regions, at = append(regions, Region{b, b, at, c.Element}), at+b.Volume()*c.Element
	}
	return regions
}

func (r Region) narrowed(b Box) Region {
	r.Box = b
	return r
}

// A Span is a range of the bytes of a part.
type Span struct{ Part, At, Bytes int }
