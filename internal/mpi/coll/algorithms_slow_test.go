//go:build slow

package coll_test

import (
	"testing"

	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/mpi/coll/colltest"
)

// The sizes are just above those at which the algorithms change. Layouts make no difference to a schedule.
func TestSlowLargeSchedulesEqualTheSerialAnswer(t *testing.T) {
	t.Parallel()
	for _, ranks := range rankCounts {
		for c := range colltest.Variants(ranks) {
			if c.Count = 4099; c.Strided || c.Blocked() && c.Kind != coll.ReduceScatter {
				continue
			}
			if c.Rooted() {
				c.Root, c.Count = ranks/2, 8192*ranks+3
			}
			for _, site := range placements(c) {
				check(t, c, site)
			}
		}
	}
}
