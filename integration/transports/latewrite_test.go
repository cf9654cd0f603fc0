package transports

import (
	"context"
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// These tests are of the promise that nothing touches a buffer once its operation has ended.

// pattern is the salt of what a buffer is filled with then.
const pattern = 0x7777

// crawl makes every protocol take a second or so for a megabyte.
func crawl(r *ranktest.Rank) {
	faults.Throttle("", mib)
	faults.Intercept(func(a btl.Access) (int, error) {
		if a.Put {
			r.Note("putting", "")
		}
		time.Sleep(4 * time.Millisecond)
		return 4 << 10, nil
	})
}

// awaitMovement returns once the message has begun to arrive. A put shows in no metric of the
// receiver's until it is over, so the sender says when it has begun one.
func awaitMovement(r *ranktest.Rank, p path) {
	if p.protocol == "put" || p.protocol == "split" {
		r.AwaitNote("putting")
		return
	}
	r.Eventually("the first bytes", func() bool { return bytesBy(r, p.protocol, "received") > 0 })
}

// meet waits for the other rank, even on a revoked communicator.
func meet(r *ranktest.Rank) {
	_, err := r.World.Agree(r.Ctx, 0)
	r.Must(err)
}

func TestACanceledReceiveIsWholeOrUntouched(t *testing.T) {
	onEachPath(t, func(r *ranktest.Rank, _ path) {
		words, second := ranktest.WordsIn(256<<10), ranktest.WordsIn(256<<10)
		for round := range 60 {
			if r.Rank == 0 {
				barrier(r)
				transfer(r, words, round)
				continue
			}
			request := r.World.Irecv(ft.Slice(ranktest.Fill(words, pattern)), 0, 0)
			// In turn: before the send, racing with it, and after the match.
			if round%3 == 0 {
				request.Cancel()
			}
			if barrier(r); round%3 == 2 {
				r.Eventually("the match", func() bool { return r.Metric("muster_queue_length", "queue", "posted") == 0 })
			}
			request.Cancel()
			if _, err := request.Wait(r.Ctx); round%3 == 2 || round%3 == 1 && err == nil {
				r.Must(err)
				r.Verify(words, round)
			} else {
				r.Want(err, ft.ErrCanceled)
				transfer(r, second, round)
				r.Verify(words, pattern)
			}
		}
	})
}

func TestNoWriteFollowsARevoke(t *testing.T) {
	onEachPath(t, func(r *ranktest.Rank, p path) {
		crawl(r)
		words := ranktest.WordsIn(32 * mib)
		request := begin(r, words)
		if r.Rank == 1 {
			awaitMovement(r, p)
			r.Must(r.World.Revoke())
		}
		_, err := request.Wait(r.Ctx)
		ranktest.Fill(words, pattern)
		r.Want(err, ft.ErrRevoked)
		meet(r)
		r.Verify(words, pattern)
	})
}

// The receiver is held just before its last read, so that only the protocol can save it.
func TestARewrittenSendBufferIsNeverASuccess(t *testing.T) {
	stops := map[string]func(*ranktest.Rank) error{
		"revoke": func(r *ranktest.Rank) error { return r.World.Revoke() },
		"leave":  func(r *ranktest.Rank) error { return r.Job.Leave(r.Ctx) },
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			spec := path{"shm", "get"}.pair()
			spec.Lost = map[string][]int{"leave": {0}}[name]
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				faults.Intercept(func(a btl.Access) (int, error) {
					r.Note("reading", "")
					r.AwaitNote("tried")
					return a.Length, nil
				})
				words := ranktest.WordsIn(mib)
				request := begin(r, words)
				if r.Rank == 0 {
					r.AwaitNote("reading")
					r.Must(stop(r))
					rewriteIfReturned(r, request, words)
					r.AwaitNote("judged")
					return
				}
				if _, err := request.Wait(r.Ctx); err == nil {
					r.Verify(words, 1)
				} else if !ft.Recoverable(err) {
					r.Fatal(err)
				}
				r.Note("judged", "")
			})
		})
	}
}

func rewriteIfReturned(r *ranktest.Rank, request ft.Request, words []uint64) {
	brief, cancel := context.WithTimeout(r.Ctx, 50*time.Millisecond)
	defer cancel()
	_, err := request.Wait(brief)
	if errors.Is(err, context.DeadlineExceeded) {
		r.Note("tried", "")
		_, err = request.Wait(r.Ctx)
	}
	ranktest.Fill(words, pattern)
	if r.Note("tried", ""); !errors.Is(err, ft.ErrRevoked) && !errors.Is(err, ft.ErrClosed) {
		r.Fatalf("the send gave %v", err)
	}
}

func TestAFrozenSenderThatWakesWritesNothing(t *testing.T) {
	cases := map[string]struct {
		path
		// slow paces the sender. Without it the signal nearly always finds it inside a write.
		slow bool
	}{
		"between puts": {path{"shm", "put"}, true},
		"inside a put": {path{"shm", "put"}, false},
		"split":        {path{"shm", "split"}, true},
		"ring":         {path{"shm", "copy"}, true},
		"tcp":          {path{"tcp", "copy"}, true},
	}
	ranktest.Meanwhile(t, slices.Collect(maps.Keys(cases)), func(t *testing.T, name string) {
		c := cases[name]
		spec := c.pair()
		spec.Lost, spec.LeaseTTL = []int{0}, 2*time.Second
		result := ranktest.Run(t, spec, func(r *ranktest.Rank) { freezeSender(r, c.path, c.slow) })
		t.Log("the sender was caught writing, and killed:", result.Note("woke") == "")
	})
}

func freezeSender(r *ranktest.Rank, p path, slow bool) {
	words := ranktest.WordsIn(64 * mib)
	if r.Rank == 0 {
		if slow {
			crawl(r)
		} else {
			faults.Intercept(stopInsideAPut())
		}
		_, err := begin(r, words).Wait(r.Ctx)
		r.Note("woke", "yes")
		r.Want(err, ft.ErrFenced)
		return
	}
	request := begin(r, words)
	if slow {
		awaitMovement(r, p)
		r.Signal(0, syscall.SIGSTOP)
	}
	_, err := request.Wait(r.Ctx)
	ranktest.Fill(words, pattern)
	r.Want(err, ft.ErrProcFailed)
	_ = syscall.Kill(r.PID(0), syscall.SIGCONT) // fails if it was caught writing, and killed for it
	r.Eventually("the sender's end", func() bool { return syscall.Kill(r.PID(0), 0) != nil })
	r.Verify(words, pattern)
}

// stopInsideAPut has another thread stop the process as a put begins. Should the signal be late, the
// next access waits for it.
func stopInsideAPut() decider {
	var stopped chan struct{}
	return func(a btl.Access) (int, error) {
		if stopped != nil && a.Offset >= 60*mib {
			<-stopped
		} else if stopped == nil {
			stopped = make(chan struct{})
			go func() {
				// A signal to the caller's own thread takes effect before the call returns.
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGSTOP) // cannot fail for oneself
				close(stopped)
			}()
		}
		return a.Length, nil
	}
}
