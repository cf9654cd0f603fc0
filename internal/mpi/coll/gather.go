package coll

// byTree reports whether equal blocks are small and many enough that fewer messages, and fewer links
// at the root, are worth carrying them more than once.
func (b *builder) byTree(all blocks) bool {
	const fewRanks, smallBlock = 4, 1 << 10
	return !b.kind.varies() && !b.elastic && !b.treeless && b.ranks > fewRanks && all.each <= smallBlock
}

// subtree returns where this rank holds the blocks of its subtree, and finds those of a part of it.
func (b *builder) subtree(all blocks, parent branch) (whole place, find func(first, end int) place) {
	whole = all.span(parent.first, parent.end)
	if parent.peer != noPeer {
		whole = b.temporary(whole.size())
	}
	return whole, func(first, end int) place {
		return whole.part((first-parent.first)*all.each, (end-parent.first)*all.each)
	}
}

func (b *builder) gather(all blocks) {
	own := place{input, 0, b.size}
	if !b.byTree(all) {
		b.collect(own, all)
	} else {
		parent, children := b.tree(b.root)
		whole, find := b.subtree(all, parent)
		for _, child := range children {
			b.receive(find(child.first, child.end), child.peer)
		}
		if parent.peer != noPeer {
			b.move(find(b.rank, b.rank+1), own)
			b.wait()
			b.send(whole, parent.peer)
		}
	}
	b.wait()
	if b.rank == b.root {
		b.keepOwn(all.of(b.rank), own)
	}
}

// collect sends the other ranks' blocks straight to the root, which alone need know their sizes.
func (b *builder) collect(own place, all blocks) {
	if b.rank != b.root {
		b.send(own, b.root)
		return
	}
	for distance := 1; distance < b.ranks; distance++ {
		rank := b.ahead(b.rank, distance)
		b.receive(all.of(rank), rank)
	}
}

func (b *builder) scatter(all blocks) {
	own := place{output, 0, b.size}
	switch {
	case b.byTree(all):
		parent, children := b.tree(b.root)
		whole, find := b.subtree(all, parent)
		if parent.peer != noPeer {
			b.receive(whole, parent.peer)
			b.wait()
			b.move(own, find(b.rank, b.rank+1))
		}
		for _, child := range children {
			b.send(find(child.first, child.end), child.peer)
		}
	case b.rank != b.root:
		b.receive(own, b.root)
	default:
		for distance := 1; distance < b.ranks; distance++ {
			rank := b.ahead(b.rank, distance)
			b.send(all.of(rank), rank)
		}
	}
	if b.rank == b.root {
		b.keepOwn(own, all.of(b.rank))
	}
}

// allgather is dissemination with data: a rank holds the blocks that end with its own, and each
// round doubles them. They stay where they belong, so a run that wraps round goes as two messages.
func (b *builder) allgather(all blocks) {
	own, block := place{input, 0, b.size}, all.of(b.rank)
	if own.size() < block.size() { // the others expect a whole block
		b.move(block, own)
		own = block
	}
	if b.ranks > 1 {
		b.shift(own, all.of(b.ahead(b.rank, -1)), 1)
		b.wait()
	}
	b.keepOwn(block, own)
	for held := 2; held < b.ranks; held *= 2 {
		count := min(held, b.ranks-held)
		pass := func(transfer func(place, int), last, peer int) {
			first := last + 1 - count
			if first < 0 {
				transfer(all.span(first+b.ranks, b.ranks), peer)
			}
			transfer(all.span(max(first, 0), last+1), peer)
		}
		behind := b.ahead(b.rank, -held)
		pass(b.receive, behind, behind)
		pass(b.send, b.rank, b.ahead(b.rank, held))
		b.wait()
	}
}

// inFlight is how many ranks an Alltoall sends to at once.
const inFlight = 32

// alltoall sends each block straight to its rank, with a bounded number in flight.
func (b *builder) alltoall(from, to blocks) {
	const manyRanks, tinyBlock = 8, 128
	if !b.kind.varies() && b.ranks > manyRanks && from.each <= tinyBlock {
		b.bruck(from, to)
		return
	}
	if b.inPlace {
		b.swap(to)
		return
	}
	for distance := 1; distance < b.ranks; distance++ {
		b.shift(from.of(b.ahead(b.rank, distance)), to.of(b.ahead(b.rank, -distance)), distance)
		if distance%inFlight == 0 {
			b.wait()
		}
	}
	b.wait()
	b.move(to.of(b.rank), from.of(b.rank))
}

// swap is an Alltoall in place. Ranks meet in pairs, all in one order, and each sends a copy of the block that it
// is about to receive. Only a few copies exist at once.
func (b *builder) swap(all blocks) {
	const roomy = 1 << 20
	size := min(roomy, all.span(0, b.ranks).size())
	for rank := range b.ranks {
		size = max(size, all.of(rank).size())
	}
	room, used, open := b.temporary(size), 0, 0
	for turn := range b.ranks {
		peer := b.ahead(turn, -b.rank)
		if peer == b.rank {
			continue
		}
		block := all.of(peer)
		if used+block.size() > size || open == inFlight {
			b.wait()
			used, open = 0, 0
		}
		saved := room.part(used, used+block.size())
		b.move(saved, block)
		b.receive(block, peer)
		b.send(saved, peer)
		used, open = used+block.size(), open+1
	}
}

// neighbors sends and receives all the blocks at once.
func (b *builder) neighbors(p *plan) {
	for i, rank := range p.sources {
		if rank >= 0 && rank != b.rank {
			b.receive(p.to.of(i), rank)
		}
	}
	for i, rank := range p.destinations {
		if rank >= 0 && rank != b.rank {
			b.send(p.from.of(i), rank)
		}
	}
	for to, from := range p.loops() {
		b.move(to, from)
	}
}

// bruck takes log n rounds: a block that has d ranks to go moves in the round of each bit of d.
func (b *builder) bruck(from, to blocks) {
	at := make([]place, b.ranks) // by distance
	for distance := range at {
		at[distance] = from.of(b.ahead(b.rank, distance))
	}
	for bit := 1; bit < b.ranks; bit *= 2 {
		leaving, arriving, size := b.temporary(b.ranks/2*from.each), b.temporary(b.ranks/2*from.each), 0
		for distance := range at {
			if distance&bit != 0 {
				b.move(leaving.part(size, size+from.each), at[distance])
				at[distance] = arriving.part(size, size+from.each)
				size += from.each
			}
		}
		b.shift(leaving.part(0, size), arriving.part(0, size), bit)
		b.wait()
	}
	for distance, block := range at {
		b.move(to.of(b.ahead(b.rank, -distance)), block)
	}
}
