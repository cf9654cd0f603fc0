package transports

import (
	"errors"
	"testing"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// The sender is stopped so that the receiver's Close stays in its first stage.
func TestClaimedMessageThatCloseOvertakesIsRefused(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		words := ranktest.WordsIn(mib)
		if r.Rank == 0 {
			r.Want(r.World.Send(r.Ctx, ft.Slice(words), 1, 0), ft.ErrProcFailed)
			return
		}
		m, err := r.World.Mprobe(r.Ctx, 0, 0)
		r.Must(err)
		other, closed := r.World.Irecv(ft.Buffer{}, 0, 1), make(chan error)
		thaw := r.Freeze(0)
		go func() { closed <- r.Job.Close(r.Ctx) }()
		r.Want(ft.WaitAll(r.Ctx, other), ft.ErrClosed)
		_, err = m.Recv(r.Ctx, ft.Slice(words))
		r.Want(err, ft.ErrClosed)
		thaw()
		r.Must(<-closed)
	})
}

func TestAGetIsValidatedAfterItsSenderHasLeft(t *testing.T) {
	spec := path{"shm", "get"}.pair()
	spec.Lost = []int{0}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		words := ranktest.WordsIn(mib)
		if r.Rank == 0 {
			r.AwaitNote("linked")
			request, left := begin(r, words), make(chan error)
			r.AwaitNote("reading")
			go func() { left <- r.Job.Leave(r.Ctx) }()
			r.Want(ft.WaitAll(r.Ctx, request), ft.ErrClosed)
			ranktest.Fill(words, pattern)
			r.Note("rewritten", "")
			r.AwaitNote("judged")
			r.Must(<-left)
			return
		}
		faults.Intercept(func(a btl.Access) (int, error) {
			r.Note("reading", "")
			r.AwaitNote("rewritten")
			return a.Length, nil
		})
		r.Must(r.World.Send(r.Ctx, ft.Buffer{}, 0, 5))
		r.Note("linked", "")
		err := ft.WaitAll(r.Ctx, begin(r, words))
		if r.Note("judged", ""); !errors.Is(err, ft.ErrProcFailed) {
			r.Fatalf("a receive of a buffer that was rewritten gave %v", err)
		}
	})
}
