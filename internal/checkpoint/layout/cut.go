package layout

import "slices"

// Cut divides the checkpoint into n parts of nearly equal size, and says which bytes of the old parts make up each.
// It leaves out the chunks that are not Needed.
func (x *Index) Cut(n int) (parts [][]Chunk, sources [][]Span) {
	var chunks []placed
	left := 0
	for _, name := range x.Names() {
		first := len(chunks)
		for _, c := range x.arrays[name].chunks {
			if x.needed[c.part][c.number] {
				chunks, left = append(chunks, c), left+c.Bytes()
			}
		}
		slices.SortStableFunc(chunks[first:], func(a, b placed) int { return slices.Compare(a.Start, b.Start) })
	}
	parts, sources = make([][]Chunk, n), make([][]Span, n)
	part, room := 0, max(1, left/n)
	for _, c := range chunks {
		if c.Volume() == 0 {
			parts[part] = append(parts[part], *c.Chunk)
		}
		for rest, at := *c.Chunk, c.at; rest.Volume() > 0; {
			if room <= 0 {
				part++
				room = max(1, left/(n-part))
			}
			var slab Chunk
			slab, rest = rest.split(room)
			parts[part], sources[part] = appendSlab(parts[part], slab), append(sources[part], Span{c.part, at, slab.Bytes()})
			at, room, left = at+slab.Bytes(), room-slab.Bytes(), left-slab.Bytes()
		}
	}
	return parts, sources
}

// split takes from the start of a chunk the fewest whole planes that make up so many bytes.
func (c Chunk) split(bytes int) (slab, rest Chunk) {
	d := max(0, slices.IndexFunc(c.Size, func(length int) bool { return length > 1 }))
	middle := c.Start[d] + min(c.Size[d], 1+(bytes-1)/(c.Bytes()/c.Size[d]))
	slab, rest = c, c
	slab.Box, rest.Box = c.with(d, c.Start[d], middle), c.with(d, middle, c.end(d))
	return slab, rest
}

// appendSlab joins neighbours, or each cut would leave more chunks than the last.
func appendSlab(chunks []Chunk, slab Chunk) []Chunk {
	if len(chunks) == 0 || slab.Encoded() {
		return append(chunks, slab)
	}
	last, before := &chunks[len(chunks)-1], slab
	if before.Box = slab.with(0, last.Start[0], slab.Start[0]); !last.Equal(&before) {
		return append(chunks, slab)
	}
	last.Box = slab.with(0, last.Start[0], slab.end(0))
	return chunks
}
