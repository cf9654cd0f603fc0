//go:build slow

package collectives

import (
	"fmt"
	"testing"
)

func TestSlowEveryNumberOfRanksUpToMegabytes(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) { sweep(t, ranks, []int{4501, 270001}) })
	}
}
