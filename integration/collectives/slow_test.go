//go:build slow

package collectives

import (
	"flag"
	"fmt"
	"testing"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var everySize = flag.Bool("every-size", false, "sweep 1 to 9, 16 and 17 ranks, and not one of the smaller numbers")

func TestSlowEveryNumberOfRanksUpToMegabytes(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17} {
		if *everySize || ranktest.InRank() || ranks == 2+int(ranktest.Seed%3) {
			t.Run(fmt.Sprint(ranks), func(t *testing.T) { sweep(t, ranks, []int{4501, 270001}) })
		}
	}
}
