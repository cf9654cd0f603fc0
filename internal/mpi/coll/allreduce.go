package coll

// halvingFrom is the size from which moving less data is worth twice as many rounds.
const halvingFrom = 32 << 10

func (b *builder) allreduce(site Site) {
	switch {
	case b.byStar(site):
		b.allreduceByStar()
	case b.ranks > 1 && !b.ordered && b.size >= b.ranks*max(largePiece, b.element) && site.isLocal():
		b.allreduceDirectly()
	case site.isCrowded() && !site.isLocal():
		b.allreduceBySlabs()
	default:
		b.allreduceByButterfly(site)
	}
}

// allreduceBySlabs is the butterfly, on one slab after another. Ranks that share cores share a cache too, and it
// then holds all their slabs. The operands are grouped as without slabs.
func (b *builder) allreduceBySlabs() {
	const slab, maxSlabs = 1 << 20, 64
	count := max(1, min(maxSlabs, b.size/max(slab, b.element)))
	slabs := divide(place{input, 0, b.size}, b.element, count)
	for i := range count {
		b.butterfly(slabs.of(i), slabs.of(i).in(output))
	}
}

func (b *builder) allreduceByButterfly(site Site) {
	partial, total := place{input, 0, b.size}, place{output, 0, b.size}
	h, nested := b.byHostIfCommutative(site)
	if !nested {
		b.butterfly(partial, total)
		return
	}
	b.among(h.local, func() { partial = b.treeReduce(partial, total, h.leader) })
	if h.leads() {
		b.among(h.leaders, func() { b.butterfly(partial, total) })
	}
	b.among(h.local, func() { b.bcastFrom(total, h.leader) })
}

// butterfly is an allreduce among a power of two of the ranks. Each of the rest is served by its neighbour.
func (b *builder) butterfly(partial, total place) {
	c := core{size: powerOfTwo(b.ranks)}
	c.pairs = b.ranks - c.size
	c.position = b.rank - c.pairs
	paired := b.rank < 2*c.pairs
	switch {
	case b.ranks == 1:
		b.keepOwn(total, partial)
		return
	case paired && b.rank%2 == 0:
		b.send(partial, b.rank+1)
		b.wait()
		b.receive(total, b.rank+1)
		return
	case paired:
		theirs := b.receivePlace(partial, total)
		b.receive(theirs, b.rank-1)
		b.wait()
		b.combine(total, partial, theirs, true)
		partial, c.position = total, b.rank/2
	}
	if b.size < halvingFrom {
		b.reduceByDoubling(c, partial, total)
	} else {
		b.reduceByHalving(c, partial, 1)
	}
	if paired {
		b.send(total, b.rank-1)
	}
}

// core is the power of two of ranks that do an allreduce, and this rank's position among them.
type core struct{ size, pairs, position int }

func (c core) partner(bit int) int {
	position := c.position ^ bit
	return position + min(position+1, c.pairs)
}

func (b *builder) reduceByDoubling(c core, partial, total place) {
	for bit := 1; bit < c.size; bit *= 2 {
		theirs := b.receivePlace(partial, total)
		b.exchange(partial, theirs, c.partner(bit))
		b.combine(total, partial, theirs, c.position&bit != 0)
		partial = total
	}
}

// reduceByHalving trades half of a range with a partner, has the rest of the core finish the half
// that it kept, and trades the results: a reduce-scatter on the way in and an allgather on the way out.
func (b *builder) reduceByHalving(c core, partial place, bit int) {
	if bit == c.size {
		return
	}
	halves := divide(partial, b.element, 2)
	kept, given := halves.of(0), halves.of(1)
	upper := c.position&bit != 0
	if upper {
		kept, given = given, kept
	}
	theirs := b.receivePlace(kept, kept.in(output))
	b.exchange(given, theirs, c.partner(bit))
	b.combine(kept.in(output), kept, theirs, upper)
	b.reduceByHalving(c, kept.in(output), 2*bit)
	b.exchange(kept.in(output), given.in(output), c.partner(bit))
}
