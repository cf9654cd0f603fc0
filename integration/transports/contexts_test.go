package transports

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// These tests hold an obstacle in place until the call has returned. No lease ends meanwhile, so it is
// as if etcd were away.

func patiently(t *testing.T, paths []path, body func(r *ranktest.Rank, p path)) {
	t.Parallel()
	for _, p := range paths {
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			spec := p.pair()
			spec.LeaseTTL, spec.Timeout = 2*time.Minute, 40*time.Second
			ranktest.Run(t, spec, func(r *ranktest.Rank) { barrier(r); body(r, p) })
		})
	}
}

var eachTransport = []path{{"shm", "get"}, {"tcp", "copy"}}

func thaw(r *ranktest.Rank, rank int) {
	r.Note("thawed", "")
	r.Signal(rank, syscall.SIGCONT)
}

// dawdle keeps a large message from getting through until the thaw. The second put waits for that, so
// that no signal finds the rank inside a write.
func dawdle(r *ranktest.Rank) {
	faults.Throttle("", mib)
	puts := 0
	faults.Intercept(func(a btl.Access) (int, error) {
		switch {
		case r.HasNote("thawed"):
			return a.Length, nil
		case !a.Put:
			time.Sleep(4 * time.Millisecond)
		case puts > 0:
			r.Note("putting", "")
			r.AwaitNote("thawed")
		default:
			puts++
		}
		return 4 << 10, nil
	})
}

func hurry(r *ranktest.Rank) {
	r.AwaitNote("thawed")
	faults.Throttle("", 0)
}

// interrupt runs a call, and ends its context once prepare has returned.
func interrupt(r *ranktest.Rank, call func(context.Context) error, prepare func()) error {
	ctx, cancel := context.WithCancel(r.Ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- call(ctx) }()
	prepare()
	cancel()
	select {
	case err := <-result:
		return err
	case <-r.Ctx.Done():
		r.Fatal("the call has outlasted its context")
		return nil
	}
}

func awaitQueue(r *ranktest.Rank, queue string, length int) {
	r.Eventually("the queue "+queue, func() bool { return int(r.Metric("muster_queue_length", "queue", queue)) == length })
}

func recvInto(r *ranktest.Rank, words []uint64) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := r.World.Recv(ctx, ft.Slice(words), 0, 0)
		return err
	}
}

// The receive that is posted second has the second message in hand, and must still get the first.
func TestRecvEndsWithItsContextAndTheMessageKeepsItsPlace(t *testing.T) {
	patiently(t, paths, func(r *ranktest.Rank, p path) {
		dawdle(r)
		words, small := ranktest.WordsIn(16*mib), ranktest.WordsIn(64)
		if r.Rank == 0 {
			r.AwaitNote("posted")
			first, second := begin(r, words), r.World.Isend(ft.Slice(ranktest.Fill(small, 2)), 1, 0)
			hurry(r)
			r.Must(ft.WaitAll(r.Ctx, first, second))
			return
		}
		next := ranktest.WordsIn(16 * mib)
		var later ft.Request
		r.Want(interrupt(r, recvInto(r, words), func() {
			awaitQueue(r, "posted", 1)
			later = r.World.Irecv(ft.Slice(next), 0, ft.AnyTag)
			r.Note("posted", "")
			awaitMovement(r, p)
			r.Freeze(0)
		}), context.Canceled)
		ranktest.Fill(words, pattern)
		thaw(r, 0)
		hurry(r)
		r.Must(ft.WaitAll(r.Ctx, later))
		r.Verify(next, 1)
		receive(r, small, 0, 2)
		r.Verify(words, pattern)
	})
}

func TestEveryKindOfReceiveEndsWhileTheSenderIsFrozen(t *testing.T) {
	patiently(t, []path{{"shm", "copy"}, {"tcp", "copy"}}, func(r *ranktest.Rank, _ path) {
		// None of these may be pushed, or it would need no sender: each is synchronous, or too long.
		const many, long = 300, 2 * mib
		words := ranktest.WordsIn(256 << 10)
		if r.Rank == 0 {
			sends := make([]ft.Request, many+1)
			for i := range sends {
				sends[i] = r.World.Issend(ft.Slice(ranktest.Fill(ranktest.WordsIn(256<<10), i)), 1, 0)
			}
			r.Must(ft.SendValue(r.Ctx, r.World, ranktest.Fill(ranktest.WordsIn(long), 7), 1, 1))
			r.Must(ft.WaitAll(r.Ctx, sends...))
			return
		}
		awaitQueue(r, "unexpected", many+2)
		r.Freeze(0)
		ended, cancel := context.WithCancel(r.Ctx)
		cancel()

		_, _, err := ft.RecvValue[[]uint64](ended, r.World, 0, 1)
		r.Want(err, context.Canceled)
		m, err := r.World.Mprobe(r.Ctx, 0, 0)
		r.Must(err)
		_, err = m.Recv(ended, ft.Slice(words))
		r.Want(err, context.Canceled)
		_, err = r.World.Sendrecv(ended, ft.Slice(ranktest.WordsIn(long)), 0, 9, ft.Slice(words), 0, 0)
		r.Want(err, context.Canceled)
		receives := make([]ft.Request, many)
		for i := range receives {
			receives[i] = r.World.Irecv(ft.Slice(ranktest.WordsIn(256<<10)), ft.AnySource, 0)
		}
		r.Want(ft.WaitAll(ended, receives...), context.Canceled)

		thaw(r, 0)
		_, err = m.Recv(r.Ctx, ft.Slice(words))
		r.Must(err)
		r.Verify(words, 0)
		for i := range many {
			receive(r, words, 0, i+1)
		}
		value, _, err := ft.RecvValue[[]uint64](r.Ctx, r.World, 0, 1)
		if r.Must(err); len(value) != long/8 {
			r.Fatalf("the value has %d words", len(value))
		}
		r.Verify(value, 7)
	})
}

// conclude follows a send of message 1 whose context has ended. It spoils the buffer, and sends message 2.
func conclude(r *ranktest.Rank, words []uint64, err error) {
	if err != nil {
		r.Want(err, context.Canceled)
	}
	ranktest.Fill(words, pattern)
	r.Note("sent", fmt.Sprint(err == nil))
	thaw(r, 1)
	hurry(r)
	transfer(r, ranktest.WordsIn(8), 2)
}

// agree checks that a receive gets message 1 if and only if its send succeeded.
func agree(r *ranktest.Rank, request ft.Request, words []uint64) {
	hurry(r)
	status, err := request.Wait(r.Ctx)
	if r.Must(err); r.AwaitNote("sent") == "false" {
		r.Verify(words[:status.Count], 2)
		return
	}
	r.Verify(words, 1)
	receive(r, words[:1], 0, 2)
}

func TestSendEndsWithItsContextWhileTheReceiverIsFrozen(t *testing.T) {
	for name, size := range map[string]int{"small": 64, "large": mib} {
		t.Run(name, func(t *testing.T) {
			patiently(t, eachTransport, func(r *ranktest.Rank, _ path) {
				words := ranktest.WordsIn(size)
				if r.Rank == 1 {
					request := begin(r, words)
					r.Note("posted", "")
					agree(r, request, words)
					return
				}
				r.AwaitNote("posted")
				r.Freeze(1)
				err := interrupt(r, func(ctx context.Context) error {
					return r.World.Ssend(ctx, ft.Slice(ranktest.Fill(words, 1)), 1, 0)
				}, func() { awaitQueue(r, "rendezvous", 1) })
				r.Want(err, context.Canceled)
				conclude(r, words, err)
			})
		})
	}
}

func TestSendEndsWithItsContextInMidMessage(t *testing.T) {
	// The first is small enough for the sender to keep a copy, where it may.
	for _, size := range []int{8 * mib, 40 * mib} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			patiently(t, paths, func(r *ranktest.Rank, p path) {
				crawl(r)
				words := ranktest.WordsIn(size)
				if r.Rank == 1 {
					request := begin(r, words)
					awaitMovement(r, p)
					r.Note("moving", "")
					r.AwaitNote("thawed")
					faults.Intercept(nil)
					agree(r, request, words)
					return
				}
				err := interrupt(r, func(ctx context.Context) error {
					return r.World.Send(ctx, ft.Slice(ranktest.Fill(words, 1)), 1, 0)
				}, func() { r.AwaitNote("moving"); r.Freeze(1) })
				faults.Intercept(nil)
				conclude(r, words, err)
			})
		})
	}
}

func TestSendEndsWithItsContextAfterTheReceiversMprobe(t *testing.T) {
	for _, size := range []int{mib, 40 * mib} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			patiently(t, eachTransport, func(r *ranktest.Rank, _ path) {
				words := ranktest.WordsIn(size)
				if r.Rank == 0 {
					conclude(r, words, interrupt(r, func(ctx context.Context) error {
						return r.World.Send(ctx, ft.Slice(ranktest.Fill(words, 1)), 1, 0)
					}, func() { r.AwaitNote("claimed") }))
					return
				}
				m, err := r.World.Mprobe(r.Ctx, 0, 0)
				r.Must(err)
				r.Note("claimed", "")
				sent := r.AwaitNote("sent") == "true"
				if _, err = m.Recv(r.Ctx, ft.Slice(words)); sent {
					r.Must(err)
					r.Verify(words, 1)
				} else {
					r.Want(err, ft.ErrCanceled)
				}
				receive(r, words[:1], 0, 2)
			})
		})
	}
}

func TestAllreduceEndsWithItsContextWhileThePeerIsFrozen(t *testing.T) {
	patiently(t, paths, func(r *ranktest.Rank, _ path) {
		in, out := ranktest.WordsIn(mib), ranktest.WordsIn(mib)
		if r.Rank == 1 {
			request := r.World.Iallreduce(ft.Slice(in), ft.Slice(out), ft.Sum)
			r.Note("begun", "")
			r.Want(ft.WaitAll(r.Ctx, request), ft.ErrRevoked)
			meet(r)
			return
		}
		r.AwaitNote("begun")
		r.Freeze(1)
		r.Want(interrupt(r, func(ctx context.Context) error {
			return r.World.Allreduce(ctx, ft.Slice(in), ft.Slice(out), ft.Sum)
		}, func() {
			r.Eventually("a transfer", func() bool { return r.Metric("muster_queue_length", "queue", "rendezvous") > 0 })
		}), context.Canceled)
		ranktest.Fill(out, pattern)
		thaw(r, 1)
		meet(r)
		r.Verify(out, pattern)
	})
}

func TestReceivesThatKeepGivingUpGetASlowMessageInTheEnd(t *testing.T) {
	patiently(t, []path{{"tcp", "copy"}}, func(r *ranktest.Rank, _ path) {
		words := ranktest.WordsIn(6 * mib)
		if r.Rank == 0 {
			faults.Throttle("", 8*mib)
			transfer(r, words, 1)
			return
		}
		for err := context.DeadlineExceeded; err != nil; {
			if r.Must(r.Ctx.Err()); !errors.Is(err, context.DeadlineExceeded) {
				r.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(r.Ctx, 10*time.Millisecond)
			err = recvInto(r, words)(ctx)
			cancel()
		}
		r.Verify(words, 1)
	})
}
