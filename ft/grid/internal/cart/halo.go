package cart

import "slices"

// A Transfer is a box of a rank's padded array, which it sends to a peer or receives from one.
type Transfer struct {
	Peer        int
	Start, Size []int
}

// A span is a stretch of a padded array along one dimension, of which one rank owns all. from and to are its places
// in the padded arrays of that owner and of the reader.
type span struct{ owner, reader, from, to, length int }

// Transfers lists what fills every halo straight from the owners of its cells, however far off they are. Two ranks
// list the transfers between them in the same order. A rank may be its own peer along a periodic dimension.
func (p Partition) Transfers(rank int) (sends, receives []Transfer) {
	coords, ok := p.Coords(rank)
	if !ok {
		return nil, nil
	}
	given, taken := make([][]span, len(coords)), make([][]span, len(coords))
	for d, own := range coords {
		taken[d] = p.spans(d, own)
		// The ranks within reach of this one's halo are those whose halos reach it.
		var readers []int
		for _, s := range taken[d] {
			readers = append(readers, s.owner)
		}
		slices.Sort(readers)
		for _, reader := range slices.Compact(readers) {
			given[d] = append(given[d], slices.DeleteFunc(p.spans(d, reader), func(s span) bool { return s.owner != own })...)
		}
	}
	return p.cross(given, func(s span) (int, int) { return s.reader, s.from }),
		p.cross(taken, func(s span) (int, int) { return s.owner, s.to })
}

// spans divides the padded array of the ranks at a coordinate among its owners. Cells beyond an edge have none.
func (p Partition) spans(d, reader int) (spans []span) {
	origin := p.first(d, reader) - p.Halo
	at, end := origin, p.first(d, reader+1)+p.Halo
	if !p.Periodic[d] {
		at, end = max(at, 0), min(end, p.Shape[d])
	}
	for at < end {
		cell := wrap(at, p.Shape[d])
		owner := p.owner(d, cell)
		length := min(end-at, p.first(d, owner+1)-cell)
		spans = append(spans, span{owner, reader, cell - p.first(d, owner) + p.Halo, at - origin, length})
		at += length
	}
	return spans
}

// cross makes a transfer of each choice of one span in every dimension that lies in the reader's halo.
func (p Partition) cross(spans [][]span, side func(span) (peer, start int)) (all []Transfer) {
	start, size := make([]int, len(spans)), make([]int, len(spans))
	var choose func(d, peer int, inHalo bool)
	choose = func(d, peer int, inHalo bool) {
		if d == len(spans) {
			if inHalo {
				all = append(all, Transfer{peer, slices.Clone(start), slices.Clone(size)})
			}
			return
		}
		for _, s := range spans[d] {
			outside := s.to != p.Halo
			if outside && inHalo && !p.Corners {
				continue
			}
			coord, at := side(s)
			start[d], size[d] = at, s.length
			choose(d+1, peer*p.Dims[d]+coord, inHalo || outside)
		}
	}
	choose(0, 0, false)
	return all
}
