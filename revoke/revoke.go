// Package revoke is the reliable broadcast of a revocation over a binomial graph (Bouteiller et al.,
// EuroMPI 2015), as a state machine with no clock, socket or goroutine. Programs use package ft.
package revoke

import "slices"

// Broadcast is one rank's part in revoking one communicator. It is ready when zero.
type Broadcast struct {
	informed []int
}

// Heard notes that a rank already knows, or is being told. It reports whether that is news.
func (b *Broadcast) Heard(rank int) bool {
	news := !slices.Contains(b.informed, rank)
	if news {
		b.informed = append(b.informed, rank)
	}
	return news
}

// Spread returns the ranks to tell now. A rank calls it when it first knows of the revocation, and
// again whenever another rank has gone. The ranks that are left then always form a ring, so the
// notice reaches all of them however many die.
func (b *Broadcast) Spread(rank, size int, gone func(rank int) bool) []int {
	known := len(b.informed)
	for _, direction := range [...]int{1, -1} {
		at := func(distance int) int { return (rank + size + direction*distance) % size }
		for distance := 1; distance < size; distance++ {
			if !gone(at(distance)) {
				b.Heard(at(distance))
				break
			}
		}
		for distance := 2; distance <= size/2; distance *= 2 {
			if !gone(at(distance)) {
				b.Heard(at(distance))
			}
		}
	}
	return slices.Clone(b.informed[known:])
}
