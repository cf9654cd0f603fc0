package coll

import (
	"math/bits"
	"slices"
)

// branch is a neighbour in a tree, and the range of ranks on the far side of the lower of the two.
type branch struct{ peer, first, end int }

const noPeer = -1

// tree halves the ranks again and again; the half without the root is led by its first rank. For a
// power of two that is a binomial tree. Every subtree is a range, whichever rank is the root, so data
// stays in rank order. The widest child comes first.
func (v *view) tree(root int) (parent branch, children []branch) {
	parent = branch{noPeer, 0, v.ranks}
	for first, end := 0, v.ranks; end-first > 1; {
		middle := (first + end + 1) / 2
		near, far := branch{root, first, middle}, branch{middle, middle, end}
		if root >= middle {
			near, far = branch{root, middle, end}, branch{first, first, middle}
		}
		switch v.rank {
		case root:
			children = append(children, far)
		case far.peer:
			parent = branch{root, far.first, far.end}
		}
		if v.rank >= far.first && v.rank < far.end {
			near = far
		}
		root, first, end = near.peer, near.first, near.end
	}
	return parent, children
}

// powerOfTwo returns the largest that is not above n.
func powerOfTwo(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

// hierarchy is a communicator seen as hosts, each led by one rank.
type hierarchy struct {
	local, leaders view
	// leader is this host's, in local; root is the root's place among the leaders.
	leader, root int
}

func (h *hierarchy) leads() bool { return h.local.rank == h.leader }

// SeenBy returns the Site that a rank writes its schedules with. It finds the hosts once, so that no schedule need
// look at every rank.
func (s Site) SeenBy(rank int) Site {
	s.local, s.leaders = nil, nil
	for other, host := range s.Hosts {
		if host == s.Hosts[rank] {
			s.local = append(s.local, other)
		}
		if host == other {
			s.leaders = append(s.leaders, other)
		}
	}
	if len(s.leaders) == 1 || len(s.leaders) == len(s.Hosts) {
		s.local, s.leaders = nil, nil
	}
	return s
}

// byHost reports false where hosts make no difference: there is one, or each has one rank. The root
// leads its host, and the lowest rank any other.
func (v *view) byHost(site Site, root int) (h hierarchy, ok bool) {
	if site.leaders == nil {
		return h, false
	}
	position := func(ranks []int, rank int) int {
		i, _ := slices.BinarySearch(ranks, rank)
		return i
	}
	host, rootHost := site.Hosts[v.rank], site.Hosts[root]
	h.local = view{rank: position(site.local, v.rank), ranks: len(site.local), members: site.local}
	h.leaders = view{rank: position(site.leaders, host), ranks: len(site.leaders), members: site.leaders, relieved: rootHost, relief: root}
	h.root = position(site.leaders, rootHost)
	if host == rootHost {
		h.leader = position(site.local, root)
	}
	return h, true
}

// among writes one phase of a collective, on some of the ranks.
func (b *builder) among(part view, phase func()) {
	whole := b.view
	b.view = part
	phase()
	b.wait()
	b.view = whole
}

// blocks divides an area among the ranks: equally, or at the given offsets.
type blocks struct {
	area    area
	each    int
	offsets []int // one more than there are ranks
}

// span returns the blocks of the ranks from first up to end.
func (b blocks) span(first, end int) place {
	if b.offsets == nil {
		return place{b.area, first * b.each, end * b.each}
	}
	return place{b.area, b.offsets[first], b.offsets[end]}
}

func (b blocks) of(rank int) place { return b.span(rank, rank+1) }

func (b blocks) in(a area) blocks { return blocks{a, b.each, b.offsets} }

// divide cuts a place into n blocks of whole elements, as equal as they can be.
func divide(p place, element, n int) blocks {
	b := blocks{area: p.area, offsets: make([]int, n+1)}
	count := p.size() / element
	for i := range b.offsets {
		b.offsets[i] = p.start + (count/n*i+min(i, count%n))*element
	}
	return b
}
