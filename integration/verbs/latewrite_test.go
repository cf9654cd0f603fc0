//go:build verbs

package verbs

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// pattern is the salt of what a buffer is filled with once it has been given back.
const pattern = 0x7777

// freezeBeforeAPut stops this rank with a key in hand. The first thing that it does on waking is to
// post an RDMA write, before it can have heard of its verdict.
func freezeBeforeAPut() {
	frozen := false
	faults.Intercept(func(a btl.Access) (int, error) {
		if a.Offset >= 2*mib && !frozen {
			frozen = true
			// A signal to the caller's own thread takes effect before the call returns.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGSTOP) // cannot fail for oneself
		}
		return a.Length, nil
	})
}

// wakeAndVerify checks that rank 0's late write reaches this end of the wire, and not the buffer.
func wakeAndVerify(r *ranktest.Rank, words []uint64) {
	r.Verify(words[:2*mib/8], 1)
	ranktest.Fill(words, pattern)
	before := onWire(r, 0) + onWire(r, 1)
	r.Signal(0, syscall.SIGCONT)
	r.AwaitNote("woke")
	if late := onWire(r, 0) + onWire(r, 1) - before; late < 4096 {
		r.Fatalf("the sender wrote only %d bytes on waking, so nothing was tested", late)
	}
	r.Verify(words, pattern)
}

func frozenSender(t *testing.T) ranktest.Spec {
	spec := job(t, 2, 2, "verbs", "put")
	spec.Lost, spec.LeaseTTL = []int{0}, 3*time.Second
	return spec
}

func TestAFrozenSenderThatWakesWritesNothing(t *testing.T) {
	ranktest.Run(t, frozenSender(t), func(r *ranktest.Rank) {
		words := ranktest.WordsIn(4 * mib)
		if awaitRails(r, 2); r.Rank == 0 {
			freezeBeforeAPut()
		}
		_, err := begin(r, words, 1).Wait(r.Ctx)
		if r.Rank == 0 {
			r.Note("woke", "")
			r.Want(err, ft.ErrFenced)
			return
		}
		r.Want(err, ft.ErrProcFailed)
		wakeAndVerify(r, words)
	})
}

// The target's memory is allocated, so it is still registered when the late write comes.
func TestAFrozenOriginThatWakesWritesNothingToAWindow(t *testing.T) {
	ranktest.Run(t, frozenSender(t), func(r *ranktest.Rank) {
		words := ranktest.WordsIn(4 * mib)
		if r.Rank == 1 {
			words = allocated(r, 4*mib)
		}
		w, err := r.World.NewWindow(r.Ctx, ft.Slice(words))
		r.Must(err)
		if awaitRails(r, 2); r.Rank == 0 {
			freezeBeforeAPut()
			r.Must(w.Lock(r.Ctx, 1, ft.Exclusive))
			r.Must(w.Put(ft.Slice(ranktest.Fill(words, 1)), 1, 0))
			err := w.Unlock(r.Ctx, 1)
			r.Note("woke", "")
			r.Want(err, ft.ErrFenced)
			return
		}
		r.AwaitFailed(0)
		r.Want(w.Free(r.Ctx), ft.ErrProcFailed)
		wakeAndVerify(r, words)
		r.Must(ft.Free(r.Job, words))
	})
}

func TestNoWriteFollowsARevoke(t *testing.T) {
	for _, protocol := range []string{"get", "put"} {
		t.Run(protocol, func(t *testing.T) {
			ranktest.Run(t, job(t, 2, 2, "verbs", protocol), func(r *ranktest.Rank) {
				awaitRails(r, 2)
				// Short steps keep the transfer going, with one of them nearly always under way.
				faults.Intercept(func(a btl.Access) (int, error) {
					if a.Offset == 0 {
						r.Note("moving", "")
						return mib, nil
					}
					return 64, nil
				})
				words, before := ranktest.WordsIn(8*mib), pinned(r)
				request := begin(r, words, 1)
				if r.Rank == mover[protocol] {
					r.AwaitNote("moving")
					r.Must(r.World.Revoke())
				}
				_, err := request.Wait(r.Ctx)
				ranktest.Fill(words, pattern)
				r.Want(err, ft.ErrRevoked)
				if more := pinned(r) - before; more >= mib {
					r.Fatalf("%d bytes are still pinned", more)
				}
				_, err = r.World.Agree(r.Ctx, 0)
				r.Must(err)
				r.Verify(words, pattern)
			})
		})
	}
}

// The buffer stays registered and the data is held up on the wire, so only waiting for the device protects it.
func TestReadsInFlightDoNotOutliveARevoke(t *testing.T) {
	for rail := 0; rail < 2 && !ranktest.InRank(); rail++ {
		check(t, run(fmt.Sprintf("tc qdisc add dev a%d root netem delay 40ms", rail)))
		t.Cleanup(func() { check(t, run(fmt.Sprintf("tc qdisc del dev a%d root", rail))) })
	}
	ranktest.Run(t, job(t, 2, 2, "verbs", "get"), func(r *ranktest.Rank) {
		awaitRails(r, 2)
		// These are the shortest steps that the device writes into the buffer itself.
		faults.Intercept(func(a btl.Access) (int, error) {
			if a.Offset >= mib {
				r.Note("moving", "")
			}
			return wire.MaxStaged + 8, nil
		})
		words := allocated(r, 16*mib)
		request := begin(r, words, 1)
		if r.Rank == 1 {
			r.AwaitNote("moving")
			r.Must(r.World.Revoke())
		}
		_, err := request.Wait(r.Ctx)
		ranktest.Fill(words, pattern)
		r.Want(err, ft.ErrRevoked)
		_, err = r.World.Agree(r.Ctx, 0)
		r.Must(err)
		r.Verify(words, pattern)
		r.Must(ft.Free(r.Job, words))
	})
}
