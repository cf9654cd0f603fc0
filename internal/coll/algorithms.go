package coll

import "math/bits"

// barrier is dissemination: after round k a rank has heard, at some remove, from 2^k others.
func (s *schedule) barrier() {
	for distance := 1; distance < s.ranks; distance *= 2 {
		s.receive(place{}, s.ahead(s.rank, -distance))
		s.send(place{}, s.ahead(s.rank, distance))
		s.wait()
	}
}

// subtree returns this rank's distance from the root of a binomial tree, and a power of two: its
// parent is that far behind it, and its children are at each smaller one ahead.
func (s *schedule) subtree(root int) (position, reach int) {
	position = s.ahead(s.rank, -root)
	if position == 0 {
		return 0, 1 << bits.Len(uint(s.ranks-1))
	}
	return position, position & -position
}

func (s *schedule) bcast(size, root int) {
	data := place{input, 0, size}
	position, reach := s.subtree(root)
	if position != 0 {
		data.area = output
		s.receive(data, s.ahead(s.rank, -reach))
		s.wait()
	}
	for distance := reach / 2; distance > 0; distance /= 2 {
		if position+distance < s.ranks {
			s.send(data, s.ahead(s.rank, distance))
		}
	}
}

func (s *schedule) reduce(size, root int) {
	partial, total := place{input, 0, size}, place{output, 0, size}
	position, reach := s.subtree(root)
	for distance := 1; distance < reach && position+distance < s.ranks; distance *= 2 {
		var theirs place
		if position == 0 {
			theirs = s.landing(partial)
		} else {
			theirs, total = s.temporary(0, size), s.temporary(size, size)
		}
		s.receive(theirs, s.ahead(s.rank, distance))
		s.wait()
		s.combine(total, partial, theirs, false)
		partial = total
	}
	if position != 0 {
		s.send(partial, s.ahead(s.rank, -reach))
	} else if s.ranks == 1 {
		s.keepOwn(total)
	}
}

// halvingFrom is the size from which moving less data is worth twice as many rounds.
const halvingFrom = 32 << 10

// allreduce runs among a power of two of the ranks. Each of the rest is served by its neighbour.
func (s *schedule) allreduce(size, element int) {
	partial, total := place{input, 0, size}, place{output, 0, size}
	c := core{size: 1 << (bits.Len(uint(s.ranks)) - 1)}
	c.pairs = s.ranks - c.size
	c.position = s.rank - c.pairs
	paired := s.rank < 2*c.pairs
	switch {
	case s.ranks == 1:
		s.keepOwn(total)
		return
	case paired && s.rank%2 == 0:
		s.send(partial, s.rank+1)
		s.wait()
		s.receive(total, s.rank+1)
		return
	case paired:
		theirs := s.landing(partial)
		s.receive(theirs, s.rank-1)
		s.wait()
		s.combine(total, partial, theirs, true)
		partial, c.position = total, s.rank/2
	}
	if size < halvingFrom {
		s.reduceByDoubling(c, partial)
	} else {
		s.reduceByHalving(c, partial, element, 1)
	}
	if paired {
		s.send(total, s.rank-1)
	}
}

// core is the power of two of ranks that do an allreduce, and this rank's position among them.
type core struct{ size, pairs, position int }

func (c core) partner(bit int) int {
	position := c.position ^ bit
	return position + min(position+1, c.pairs)
}

func (s *schedule) reduceByDoubling(c core, partial place) {
	for bit := 1; bit < c.size; bit *= 2 {
		theirs := s.landing(partial)
		s.exchange(partial, theirs, c.partner(bit))
		s.combine(partial.in(output), partial, theirs, c.position&bit != 0)
		partial.area = output
	}
}

// reduceByHalving trades half of a range with a partner, has the rest of the core finish the half
// that it kept, and trades the results: a reduce-scatter on the way in and an allgather on the way out.
func (s *schedule) reduceByHalving(c core, partial place, element, bit int) {
	if bit == c.size {
		return
	}
	middle := partial.start + partial.size()/element/2*element
	kept, given := place{partial.area, partial.start, middle}, place{partial.area, middle, partial.end}
	upper := c.position&bit != 0
	if upper {
		kept, given = given, kept
	}
	theirs := s.landing(kept)
	s.exchange(given, theirs, c.partner(bit))
	s.combine(kept.in(output), kept, theirs, upper)
	s.reduceByHalving(c, kept.in(output), element, 2*bit)
	s.exchange(kept.in(output), given.in(output), c.partner(bit))
}

// blocks divides the output among the ranks: equally, or at the given offsets.
type blocks struct {
	each    int
	offsets []int // one more than there are ranks
}

// span returns the blocks of the ranks from first up to end.
func (b blocks) span(first, end int) place {
	if b.offsets == nil {
		return place{output, first * b.each, end * b.each}
	}
	return place{output, b.offsets[first], b.offsets[end]}
}

// gather sends straight to the root, since only the root knows the sizes.
func (s *schedule) gather(size int, b blocks, root int) {
	if s.rank != root {
		s.send(place{input, 0, size}, root)
		return
	}
	for rank := range s.ranks {
		if rank != root {
			s.receive(b.span(rank, rank+1), rank)
		}
	}
	s.keepOwn(b.span(root, root+1))
}

// allgather is dissemination with data: a rank holds the blocks that end with its own, and each
// round doubles them. They stay where they belong, so a run that wraps round goes as two messages.
func (s *schedule) allgather(b blocks) {
	s.keepOwn(b.span(s.rank, s.rank+1))
	for held := 1; held < s.ranks; held *= 2 {
		count := min(held, s.ranks-held)
		pass := func(transfer func(place, int), last, peer int) {
			first := last + 1 - count
			if first < 0 {
				transfer(b.span(first+s.ranks, s.ranks), peer)
			}
			transfer(b.span(max(first, 0), last+1), peer)
		}
		behind := s.ahead(s.rank, -held)
		pass(s.receive, behind, behind)
		pass(s.send, s.rank, s.ahead(s.rank, held))
		s.wait()
	}
}
