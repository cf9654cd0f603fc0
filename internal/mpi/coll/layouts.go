package coll

import "github.com/muster-ft/muster/internal/base/datatype"

// A collective that only moves data needs no packed copy of a layout: each message and move takes its own part.

// part returns a place of a run that is laid out.
func (r *run) part(p place) datatype.Buffer {
	switch {
	case p.size() == 0:
		return datatype.Buffer{}
	case p.area == input:
		return r.source.Part(p.start, p.end)
	case p.area == output:
		return r.target.Part(p.start, p.end)
	}
	return datatype.Bytes(r.bytes(p))
}

// moveLaidOut is piece for a move in such a run.
func (r *run) moveLaidOut(s *step, done int) (n, cost int) {
	const bounceBytes = 64 << 10
	size := s.at.size()
	to, from := r.part(s.at.part(done, size)), r.part(s.low.part(done, size))
	most := max(1, min(to.Piece(), from.Piece()))
	n = min(size-done, most)
	if memory, flat := to.Contiguous(); flat {
		from.Pack(memory[:n], 0)
	} else if memory, flat := from.Contiguous(); flat {
		to.Unpack(memory[:n], 0)
	} else {
		pool := r.group.pool
		if pool.bounce == nil {
			pool.bounce = make([]byte, bounceBytes)
		}
		n = min(n, bounceBytes)
		from.Pack(pool.bounce[:n], 0)
		to.Unpack(pool.bounce[:n], 0)
	}
	return n, n * (datatype.PieceBytes / most)
}
