package resilient

import (
	"cmp"
	"slices"
)

// A placement says which ranks of an epoch hold each segment of a layer.
type placement struct {
	// groups has, for each rank, either the holders of its part or, with parity, the ranks of the stripe that it
	// encodes. That rank is the first.
	groups    [][]int
	parity    int   // shards in a stripe
	startedAs []int // the ranks' names

	// These are one rank's view, and only for the epoch itself.
	held     []int // its segments, its own part first
	memberOf []int // the groups that it is in
}

// maxDataShards bounds what is read to rebuild a part, which is so many times its size.
const maxDataShards = 8

// newPlacement has parity only where that takes less memory than as many copies more, and is as safe.
func newPlacement(levels [][]int, copies, parity int) *placement {
	if parity == 0 {
		return &placement{groups: place(levels, copies)}
	}
	const maxShards = 256
	n := len(levels[0])
	parity = min(parity, n)
	if width := min(n/largestDomain(levels), parity+maxDataShards, maxShards); width >= parity+2 {
		return &placement{groups: place(levels, width), parity: parity}
	}
	return &placement{groups: place(levels, parity+1)}
}

// largestDomain counts ranks, on the widest level that has several domains. On one host, each rank is a domain.
func largestDomain(levels [][]int) int {
	for _, domains := range levels {
		sizes, largest := map[int]int{}, 0
		for _, domain := range domains {
			sizes[domain]++
			largest = max(largest, sizes[domain])
		}
		if len(sizes) > 1 {
			return largest
		}
	}
	return 1
}

func (p *placement) segmentCount() int { return len(p.groups) * (1 + p.parity) }

// holders lists the ranks that were given a segment.
func (p *placement) holders(number int) []int {
	switch n := len(p.groups); {
	case p.parity == 0:
		return p.groups[number]
	case number < n:
		return p.groups[number][:1]
	default:
		return p.groups[(number-n)/p.parity][(number-n)%p.parity:][:1]
	}
}

func (p *placement) seenBy(rank int) {
	p.held = []int{rank}
	for number := range p.segmentCount() {
		if number != rank && slices.Contains(p.holders(number), rank) {
			p.held = append(p.held, number)
		}
	}
	for i, group := range p.groups {
		if slices.Contains(group, rank) {
			p.memberOf = append(p.memberOf, i)
		}
	}
}

// place chooses the holders of each rank's part: that rank, and then others in as many failure domains as can be.
// levels gives each rank's domain on each level, from the widest; a domain lies within one of the level before.
// Each rank then has each position in one list, unless one domain has so many of the ranks that the others must take more.
func place(levels [][]int, copies int) [][]int {
	n := len(levels[0])
	copies = min(copies, n)
	ring, load := make([]int, n), make([]int, n)
	for rank := range ring {
		ring[rank], load[rank] = rank, copies
	}
	for _, domains := range slices.Backward(levels) {
		slices.SortStableFunc(ring, func(a, b int) int { return cmp.Compare(domains[a], domains[b]) })
	}
	placement := make([][]int, n)
	for at, rank := range ring {
		placement[rank] = make([]int, copies)
		for i := range copies {
			placement[rank][i] = ring[(at+i*n/copies)%n]
		}
	}
	for _, domains := range levels {
		count := len(slices.Compact(slices.Sorted(slices.Values(domains))))
		for _, rank := range ring {
			spread(placement[rank], domains, count, load)
		}
	}
	return placement
}

// spread moves each copy that shares a domain with an earlier one to a domain that has none, while there is one.
func spread(holders, domains []int, count int, load []int) {
	used := map[int]bool{}
	var doubled []int
	for i, holder := range holders {
		if used[domains[holder]] {
			doubled = append(doubled, i)
		}
		used[domains[holder]] = true
	}
	for _, i := range doubled[:min(len(doubled), count-len(used))] {
		best := -1
		for rank, domain := range domains {
			if !used[domain] && (best < 0 || load[rank] < load[best]) {
				best = rank
			}
		}
		load[holders[i]]--
		load[best]++
		holders[i], used[domains[best]] = best, true
	}
}
