package resilient

import (
	"cmp"
	"slices"
)

// place chooses the holders of each rank's part: that rank, and then others on as many hosts as can be.
// All hold equally many parts, unless one host has so many of the ranks that the others must take more.
func place(hosts []int, copies int) [][]int {
	n := len(hosts)
	copies = min(copies, n)
	ring, load := make([]int, n), make([]int, n)
	for rank := range ring {
		ring[rank], load[rank] = rank, copies
	}
	slices.SortStableFunc(ring, func(a, b int) int { return cmp.Compare(hosts[a], hosts[b]) })
	hostCount := len(slices.CompactFunc(slices.Clone(ring), func(a, b int) bool { return hosts[a] == hosts[b] }))

	placement := make([][]int, n)
	for at, rank := range ring {
		holders := make([]int, copies)
		for i := range holders {
			holders[i] = ring[(at+i*n/copies)%n]
		}
		spread(holders, hosts, hostCount, load)
		placement[rank] = holders
	}
	return placement
}

// spread moves each copy that shares a host with an earlier one to a host that has none, while there is one.
func spread(holders, hosts []int, hostCount int, load []int) {
	used := map[int]bool{}
	var doubled []int
	for i, holder := range holders {
		if used[hosts[holder]] {
			doubled = append(doubled, i)
		}
		used[hosts[holder]] = true
	}
	for _, i := range doubled[:min(len(doubled), hostCount-len(used))] {
		best := -1
		for rank, host := range hosts {
			if !used[host] && (best < 0 || load[rank] < load[best]) {
				best = rank
			}
		}
		load[holders[i]]--
		load[best]++
		holders[i], used[hosts[best]] = best, true
	}
}
