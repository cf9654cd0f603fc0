//go:build verbs

package verbs

import (
	"flag"
	"testing"
)

var peers = flag.Int("peers", 128, "links of a port, more than 16, in the test of pinned memory")

func TestPinnedMemoryGrowsByAFewKiBForEachPeer(t *testing.T) {
	const first = 16
	s := newStar(t)
	// Both ends of every link are in this process.
	pinnedKiB := func() int { return s.numberAfter("/proc/self/status", "VmPin:") / 2 }
	before := pinnedKiB()
	links := s.links(1)
	one := pinnedKiB() - before
	links = append(links, s.links(first-1)...)
	few := pinnedKiB() - before
	links = append(links, s.links(*peers-first)...)
	s.exchange(1, links...)
	all := pinnedKiB() - before
	each := (all - few) / (*peers - first)
	t.Logf("a port pins %d KiB for 1 peer, %d for %d and %d for %d: %d KiB for each further peer", one, few, first, all, *peers, each)
	if one == 0 || all > 8<<10+16**peers || each > 16 {
		t.Error("want at most 8 MiB, and 16 KiB for each peer")
	}
	for _, e := range links {
		e.close()
		e.far.close()
	}
	if left := pinnedKiB() - before; left != 0 {
		t.Errorf("%d KiB are pinned with no link left", left)
	}
}
