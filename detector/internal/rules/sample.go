package rules

import (
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
)

const (
	// sampleSize misses the larger side of a split less than once in 65,000 disputes.
	sampleSize = 16
	// witnessGap is the mean time between two witnesses of a crowd. Each connects to both parties and writes to etcd.
	witnessGap = 250 * time.Microsecond
)

// summon says whom a dispute asks. In a small job that is always everybody.
func (m *Machine) summon(d roster.Dispute, everybody bool) roster.Dispute {
	d.Witnesses, d.Crowd = nil, 0
	others := slices.DeleteFunc(m.Peers(), func(member int) bool { return member == d.Accused })
	switch {
	case len(others) <= sampleSize:
	case everybody:
		d.Crowd = len(others)
	default:
		// The seed changes with each dispute, so a sample that could not decide is not asked again.
		d.Witnesses = following(m.self, others, uint64(m.lastDispute)+1, sampleSize)
	}
	return d
}

// spread is the time over which a dispute's witnesses begin their tests.
func (m *Machine) spread(d roster.Dispute) time.Duration {
	return time.Duration(min(max(d.Crowd, 0), m.size)) * witnessGap
}

// following returns the k members that come after self on a ring, whose order the seed shuffles. That order
// has nothing to do with where members run, and one that comes or goes moves no other.
func following(self int, members []int, seed uint64, k int) []int {
	origin := scatter(seed, self)
	distance := func(member int) uint64 { return scatter(seed, member) - origin }
	nearest := make([]int, 0, k+1)
	for _, member := range members {
		at, d := len(nearest), distance(member)
		for at > 0 && d < distance(nearest[at-1]) {
			at--
		}
		if at < k {
			nearest = slices.Insert(nearest, at, member)[:min(k, len(nearest)+1)]
		}
	}
	return nearest
}

// scatter is SplitMix64. Under one seed no two members have the same value.
func scatter(seed uint64, member int) uint64 {
	x := (seed<<32 + uint64(member) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
