package collectives

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/coll/colltest"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestEveryCollectiveEndsWithItsContextWhileThePeerIsFrozen(t *testing.T) {
	ranktest.OnEachTransport(t, pair, func(r *ranktest.Rank) {
		var calls sync.WaitGroup
		var begun []ft.Request
		var memories [][]uint64
		frozen := make(chan struct{})
		for c := range colltest.Variants(2) {
			c.Count = 20000
			w, a := dup(r), c.At(r.Rank)
			if r.Rank == 1 {
				_, begin := forms(r.Ctx, w, c, a)
				begun = append(begun, begin())
				continue
			}
			memories = append(memories, a.Send.Memory, a.Recv.Memory)
			calls.Go(func() {
				<-frozen
				call, _ := forms(soon(r), w, c, a)
				// What only reads the peer's memory can succeed.
				if err := call(); err != nil && !errors.Is(err, context.DeadlineExceeded) || err == nil && a.Check() != nil {
					r.Errorf("%v: %v, %v", c, err, a.Check())
				}
				clear(a.Send.Memory)
				clear(a.Recv.Memory)
			})
		}
		if r.Must(r.World.Barrier(r.Ctx)); r.Rank == 0 {
			thaw := r.Freeze(1)
			close(frozen)
			calls.Wait()
			thaw()
		}
		for _, request := range begun {
			if _, err := request.Wait(r.Ctx); err != nil {
				r.Want(err, ft.ErrRevoked)
			}
		}
		r.Must(r.World.Barrier(r.Ctx))
		for _, memory := range memories {
			if slices.ContainsFunc(memory, func(word uint64) bool { return word != 0 }) {
				r.Fatal("a buffer was written after its call")
			}
		}
	})
}
