package coll

import "slices"

// byHostIfCommutative is byHost for a reduction, which may regroup its operands only if they commute.
func (b *builder) byHostIfCommutative(site Site) (hierarchy, bool) {
	if b.ordered {
		return hierarchy{}, false
	}
	return b.byHost(site, b.root)
}

func (b *builder) reduce(site Site) {
	partial, total := place{input, 0, b.size}, place{output, 0, b.size}
	h, nested := b.byHostIfCommutative(site)
	if !nested && b.ranks > 2 && b.size >= b.ranks*largePiece {
		b.reduceInPieces()
		return
	}
	if b.rank != b.root {
		total = place{}
	}
	if !nested {
		partial = b.treeReduce(partial, total, b.root)
	} else {
		b.among(h.local, func() { partial = b.treeReduce(partial, total, h.leader) })
		if h.leads() {
			b.among(h.leaders, func() { partial = b.treeReduce(partial, total, h.root) })
		}
	}
	if b.rank == b.root {
		b.keepOwn(total, partial)
	}
}

// treeReduce reduces up a tree, and returns where this rank's subtree's result is. It works in total or,
// if that is empty, in scratch.
func (b *builder) treeReduce(partial, total place, root int) place {
	parent, children := b.tree(root)
	if total.size() != partial.size() && children != nil {
		total = b.temporary(partial.size())
	}
	for _, child := range slices.Backward(children) {
		theirs := b.receivePlace(partial, total)
		b.receive(theirs, child.peer)
		b.wait()
		b.combine(total, partial, theirs, child.peer < b.rank)
		partial = total
	}
	if parent.peer != noPeer {
		b.send(partial, parent.peer)
		b.wait()
	}
	return partial
}

// reduceInPieces has each rank reduce one piece, and the root collect them.
func (b *builder) reduceInPieces() {
	pieces := divide(place{input, 0, b.size}, b.element, b.ranks)
	own := pieces.of(b.rank).in(output)
	if b.rank != b.root {
		own = b.temporary(own.size())
	}
	b.reducePairwise(pieces, own)
	b.collect(own, pieces.in(output))
}

// reducePairwise leaves the reduction of this rank's block in total. Each round brings one other
// rank's operand: first those below, going down, and then those above, from the top.
func (b *builder) reducePairwise(pieces blocks, total place) {
	size := total.size()
	below, lower, upper := pieces.of(b.rank), b.temporary(size), b.temporary(size)
	for distance := 1; distance < b.ranks; distance++ {
		theirs := upper
		if distance != b.rank+1 {
			theirs = b.operand(size)
		}
		b.shift(pieces.of(b.ahead(b.rank, distance)), theirs, distance)
		b.wait()
		if distance <= b.rank {
			b.combine(lower, below, theirs, true)
			below = lower
		} else if distance > b.rank+1 {
			b.combine(upper, upper, theirs, true)
		}
	}
	if b.rank == b.ranks-1 {
		b.move(total, below)
	} else {
		b.combine(total, below, upper, false)
	}
}

func (b *builder) reduceScatter(pieces blocks) {
	all, own := pieces.span(0, b.ranks), place{output, 0, pieces.of(b.rank).size()}
	if b.ranks <= 2 || all.size() >= halvingFrom {
		b.reducePairwise(pieces, own)
		return
	}
	b.shareOut(b.treeReduce(all, place{}, 0), pieces)
}

// shareOut gives each rank its piece of a result that rank 0 has.
func (b *builder) shareOut(total place, pieces blocks) {
	own := place{output, 0, pieces.of(b.rank).size()}
	if b.rank != 0 {
		b.receive(own, 0)
		return
	}
	for rank := 1; rank < b.ranks; rank++ {
		b.send(total.part(pieces.offsets[rank], pieces.offsets[rank+1]), rank)
	}
	b.move(own, total.part(0, own.size()))
}

// scan doubles the span of ranks behind each partial result in every round.
func (b *builder) scan(inclusive bool) {
	partial, total := place{input, 0, b.size}, place{output, 0, b.size}
	// An exclusive scan passes on one result and keeps another.
	passed := total
	if !inclusive {
		passed = b.temporary(b.size)
	}
	for distance := 1; distance < b.ranks; distance *= 2 {
		if b.rank+distance < b.ranks {
			b.send(partial, b.rank+distance)
		}
		if b.rank < distance {
			continue
		}
		theirs := b.operand(b.size)
		b.receive(theirs, b.rank-distance)
		b.wait()
		if inclusive || b.rank+2*distance < b.ranks {
			b.combine(passed, partial, theirs, true)
			partial = passed
		}
		switch {
		case inclusive:
		case distance == 1:
			b.move(total, theirs)
		default:
			b.combine(total, total, theirs, true)
		}
	}
	if inclusive {
		b.keepOwn(total, partial)
	}
}
