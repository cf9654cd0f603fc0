package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestM8_CancelWinsBeforeAMatchAndLosesAfter(t *testing.T) {
	play(t, cast(2), func(p *player) {
		for _, n := range []int{eagerInts, bulkInts} {
			got := guarded(n)
			for _, r := range []ft.Request{p.w.Irecv(ft.Slice(got), 1, 0), p.w.Issend(ft.Slice(got), 1, 0)} {
				r.Cancel()
				r.Cancel()
				p.Want(p.wait(r), ft.ErrCanceled)
			}
			p.Want(errorOf(p.w.Recv(p.briefly(), ft.Slice(got), 1, 0)), context.DeadlineExceeded)
			p.Want(p.w.Ssend(p.briefly(), ft.Slice(got), 1, 0), context.DeadlineExceeded)
			p.Want(p.w.Send(p.ended(), ft.Slice(got), 1, 0), context.Canceled)
			p.put(p.w, n, 1, 0)
			p.say(fmt.Sprint("canceled", n))

			p.Must(errorOf(p.w.Probe(p.Ctx, 1, 0)))
			p.sameInts("the buffer of the canceled", got, guarded(n))
			r := p.w.Irecv(ft.Slice(got), 1, 0)
			r.Cancel()
			p.Must(p.wait(r))
			p.sameInts("the message", got, ramp(0, n))
		}
	}, func(p *player) {
		for _, n := range []int{eagerInts, bulkInts} {
			p.hear(fmt.Sprint("canceled", n))
			p.get(p.w, n, 0, 0)
			p.Must(p.w.Send(p.Ctx, ft.Slice(ramp(0, n)), 0, 0))
		}
	})
}

// leastGrace is how long a call waits for its peer before it may give up in the middle of a message.
const leastGrace = 20 * time.Millisecond

// hasty runs an operation, and stops it at a random instant in a random way. It reports success.
func hasty(p *player, random *rand.Rand, blocking func(context.Context) (ft.Status, error), begin func() ft.Request) (status ft.Status, ok bool) {
	delay := time.Duration(random.ExpFloat64() * float64(60*time.Microsecond))
	var err error
	stopped, start := ft.ErrCanceled, time.Now()
	if random.IntN(2) == 0 {
		ctx, cancel := context.WithTimeout(p.Ctx, delay)
		defer cancel()
		stopped = context.DeadlineExceeded
		status, err = blocking(ctx)
		if time.Since(start) > leastGrace {
			p.Note("stalled", "yes")
		}
	} else {
		r := begin()
		defer time.AfterFunc(delay, r.Cancel).Stop()
		status, err = r.Wait(p.Ctx)
	}
	if err != nil {
		p.Want(err, stopped)
	}
	return status, err == nil
}

func TestM8_ARacingCancelHasOneOutcomeAtBothEnds(t *testing.T) {
	const attempts, room = 600, 20000
	play(t, cast(2), func(p *player) {
		random, sent := rand.New(rand.NewPCG(ranktest.Seed, 0)), []int{}
		for i := range attempts {
			data := ramp(i, []int{1, 600, room}[random.IntN(3)])
			send, begin := p.w.Send, p.w.Isend
			if random.IntN(2) == 0 {
				send, begin = p.w.Ssend, p.w.Issend
			}
			b := ft.Slice(data)
			blocking := func(ctx context.Context) (ft.Status, error) { return ft.Status{}, send(ctx, b, 1, 0) }
			if _, ok := hasty(p, random, blocking, func() ft.Request { return begin(b, 1, 0) }); ok {
				sent = append(sent, i)
			}
			clear(data)
		}
		p.put(p.w, attempts, 1, 0)
		p.unanimous("messages", fmt.Sprint(append(sent, attempts)), 0, 1)
	}, func(p *player) {
		random, received := rand.New(rand.NewPCG(ranktest.Seed, 1)), []int{}
		partial := false
		for clean := guarded(room); !slices.Contains(received, attempts); {
			got := slices.Clone(clean)
			b, n := ft.Slice(got), 0
			blocking := func(ctx context.Context) (ft.Status, error) { return p.w.Recv(ctx, b, 0, 0) }
			if status, ok := hasty(p, random, blocking, func() ft.Request { return p.w.Irecv(b, 0, 0) }); ok {
				n = status.Count
				received = append(received, got[0])
				p.sameInts("the message", got[:n], ramp(got[0], n))
			}
			partial = partial || !slices.Equal(got[n:], clean[n:])
		}
		p.unanimous("messages", fmt.Sprint(received), 0, 1)
		if partial && !p.HasNote("stalled") {
			p.Error("a buffer was written beyond its message, though no call had to give up")
		}
	})
}

func TestWaitReturnsOnTimeAndLeavesTheRequestActive(t *testing.T) {
	play(t, cast(2), func(p *player) {
		p.works(p.w, 0, 1)
		p.freeze(1)
		r := p.w.Isend(ft.Slice(ramp(0, bulkInts)), 1, 0)
		p.Want(errorOf(r.Wait(p.briefly())), context.DeadlineExceeded)
		p.active(r)
		p.Signal(1, syscall.SIGCONT)
		p.say("awake")

		var results []func() error
		for range 4 {
			results = append(results, p.aside(func() error { return p.wait(r) }))
		}
		winners := 0
		for _, result := range results {
			if err := result(); err == nil {
				winners++
			} else {
				p.Want(err, ft.ErrInvalid)
			}
		}
		p.equal("the callers that got the result", winners, 1)

		// The next request may reuse the memory of the spent one.
		next := p.w.Irecv(ft.Buffer{}, 0, 0)
		r.Cancel()
		p.spent(r)
		p.active(next)
	}, func(p *player) {
		p.works(p.w, 0, 1)
		p.hear("awake")
		p.Must(errorOf(p.w.Recv(p.Ctx, ft.Slice(make([]int, bulkInts)), 0, 0)))
	})
}
