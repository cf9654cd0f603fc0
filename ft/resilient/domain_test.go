package resilient_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// With no domains named, ranks 0 and 2 would hold each other's copies.
func TestANamedFailureDomainMayBeLostWhole(t *testing.T) {
	rack := []int{0, 2}
	ranktest.Run(t, ranktest.Spec{Ranks: 4, Lost: rack, Options: func(rank int) []ft.Option {
		_ = os.Setenv("MUSTER_FAILURE_DOMAIN", fmt.Sprint("rack-", rank%2)) // the name is valid
		return nil
	}}, func(r *ranktest.Rank) {
		_, err := resilient.Run(r.Ctx, r.World, resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
			const share = 100
			all := make([]uint64, 4*share)
			if e.Number() > 0 {
				_, _, err := e.Load(ctx, resilient.Piece{Name: "words", Data: ft.Slice(all)})
				if err == nil {
					r.Verify(all, 1)
				}
				return err
			}
			own := ranktest.Fill(all, 1)[r.Rank*share:][:share]
			r.Must(e.Save(ctx, 1, resilient.Piece{Name: "words", Offset: r.Rank * share, Data: ft.Slice(own)}))
			r.Note(fmt.Sprint("saved-", r.Rank), "yes")
			if slices.Contains(rack, r.Rank) {
				for rank := range 4 {
					r.AwaitNote(fmt.Sprint("saved-", rank))
				}
				r.Die()
			}
			r.AwaitFailed(rack...)
			return block(ctx)
		})
		r.Must(err)
	})
}
