//go:build slow

package resilient_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A collection stops every goroutine, the one that renews the lease too, until the last copy has let it begin.
func TestSlowAGigabyteIsSavedDuringCollections(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Timeout: 5 * time.Minute}, func(r *ranktest.Rank) {
		words := ranktest.WordsIn(8 + (1-r.Rank)<<30)
		ranktest.Fill(words, r.Rank)
		piece := resilient.Piece{Name: []string{"large", "small"}[r.Rank], Data: ft.Slice(words)}
		_, err := resilient.Run(r.Ctx, r.World, resilient.Config{MinRanks: 2}, func(ctx context.Context, e *resilient.Epoch) error {
			collecting, stop := context.WithCancel(ctx)
			var collector sync.WaitGroup
			defer collector.Wait()
			defer stop()
			collector.Go(func() {
				for collecting.Err() == nil {
					runtime.GC()
				}
			})
			if err := e.Save(ctx, 1, piece); err != nil {
				return err
			}
			ranktest.Fill(words, 2)
			_, _, err := e.Load(ctx, piece)
			return err
		})
		r.Must(err)
		r.Verify(words, r.Rank)
	})
}
