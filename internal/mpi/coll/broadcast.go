package coll

// barrier is dissemination: after round k a rank has heard, at some remove, from 2^k others.
func (b *builder) barrier(site Site) {
	if b.byStar(site) {
		b.barrierByStar()
		return
	}
	for distance := 1; distance < b.ranks; distance *= 2 {
		b.shift(place{}, place{}, distance)
		b.wait()
	}
}

// largePiece is the size from which a message costs more in bytes than in latency. Algorithms that cut data up keep
// their pieces above it.
const largePiece = 64 << 10

func (b *builder) bcast(site Site) {
	data := place{output, 0, b.size}
	if b.rank == b.root {
		data.area = input
	}
	if site.isCrowded() && site.isLocal() && site.SharesMemory {
		b.bcastDirectly(data)
		return
	}
	h, ok := b.byHost(site, b.root)
	if !ok {
		b.bcastFrom(data, b.root)
		return
	}
	if h.leads() {
		b.among(h.leaders, func() { b.bcastFrom(data, h.root) })
	}
	b.among(h.local, func() { b.bcastFrom(data, h.leader) })
}

// bcastFrom copies the root's data to the others', and never writes to the root's.
func (b *builder) bcastFrom(data place, root int) {
	if core := powerOfTwo(b.ranks); core >= 4 && data.size() >= core*largePiece {
		b.scatterAllgather(data, root, core)
		return
	}
	parent, children := b.tree(root)
	if parent.peer != noPeer {
		b.receive(data, parent.peer)
		b.wait()
	}
	for _, child := range children {
		b.send(data, child.peer)
	}
}

// scatterAllgather scatters the data over a power of two of the ranks, which then gather it by recursive
// doubling, so that none sends it much more than once. Each of the rest is served by a partner.
func (b *builder) scatterAllgather(data place, root, core int) {
	position := b.ahead(b.rank, -root)
	if position >= core {
		b.receive(data, b.ahead(b.rank, -core))
		return
	}
	pieces := divide(data, 1, core)
	// held is how many pieces, from its own on, the scatter leaves a position with.
	held := func(position int) int { return (position | core) & -(position | core) }
	if position != 0 {
		b.receive(pieces.span(position, position+held(position)), b.ahead(b.rank, -held(position)))
		b.wait()
	}
	for n := held(position) / 2; n > 0; n /= 2 {
		b.send(pieces.span(position+n, position+2*n), b.ahead(b.rank, n))
	}
	for n := 1; n < core; n *= 2 {
		partner := position ^ n
		if first := partner &^ (n - 1); held(position) <= n {
			b.receive(pieces.span(first, first+n), b.ahead(root, partner))
		}
		if first := position &^ (n - 1); held(partner) <= n {
			b.send(pieces.span(first, first+n), b.ahead(root, partner))
		}
		b.wait()
	}
	if position+core < b.ranks {
		b.send(data, b.ahead(b.rank, core))
	}
}
