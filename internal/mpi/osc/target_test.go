package osc_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/osc"
)

// The data travels with the request, or follows it, or follows a list that follows it.
func TestTargetRevokesAtAnOverlapAndWritesNothing(t *testing.T) {
	for _, blocks := range []int{2, 2000, 20000} {
		for _, accumulates := range []bool{false, true} {
			t.Run(fmt.Sprint(blocks, accumulates), func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				job, err := ft.Init(ctx)
				if err != nil {
					t.Fatal(err)
				}
				defer job.Leave(ctx)
				memory, offsets, ones := make([]int, 2*blocks), make([]int, blocks), slices.Repeat([]int{1}, blocks)
				for i := range blocks - 1 {
					offsets[i] = 2 * i
				}
				layout, c := osc.Indexed(offsets, ones).Unchecked(), bridge.Comm(job.World())
				c.Engine().Lock()
				defer c.Engine().Unlock()
				w, err := c.NewWindow(ctx, datatype.Slice(memory))
				if err != nil {
					t.Fatal(err)
				}
				if err = w.Lock(ctx, 0, osc.Shared); accumulates {
					err = errors.Join(err, w.AccumulateLayout(datatype.Slice(ones), 0, 0, layout, datatype.Operator{Builtin: datatype.Sum}))
				} else {
					err = errors.Join(err, w.PutLayout(datatype.Slice(ones), 0, 0, layout))
				}
				unlocked, freed := w.Unlock(ctx, 0), w.Free(ctx)
				if err != nil || !errors.Is(unlocked, ft.ErrRevoked) || !errors.Is(freed, ft.ErrRevoked) || slices.Max(memory) != 0 {
					t.Fatalf("got %v, %v and %v, and wrote %d", err, unlocked, freed, slices.Max(memory))
				}
			})
		}
	}
}
