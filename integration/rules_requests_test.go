package integration

import (
	"context"
	"errors"
	"math/bits"
	"testing"

	"github.com/muster-ft/muster/ft"
)

// threeReceives posts receives from rank 1, which then dies, from rank 2 and from anyone.
func threeReceives(p *player) (dead, live, wild ft.Request) {
	dead = p.w.Irecv(ft.Value(new(int)), 1, 0)
	live = p.w.Irecv(ft.Value(new(int)), 2, 0)
	wild = p.w.Irecv(ft.Value(new(int)), ft.AnySource, 1)
	p.open(dead.Done())
	p.say("posted")
	return dead, live, wild
}

func TestQ1_Q2_Q3_EachWayOfWaitingGivesEachRequestItsOutcome(t *testing.T) {
	// oneByOne is for the ways that wait for a single request.
	oneByOne := func(finish func(*player, ft.Request) error) role {
		return func(p *player) {
			dead, live, wild := threeReceives(p)
			p.fails(finish(p, dead), ft.ErrProcFailed, 1)
			p.fails(finish(p, wild), ft.ErrProcFailedPending, 1)
			p.active(live)
			p.w.AckFailed(1)
			p.say("send")
			p.Must(finish(p, live))
			p.Must(finish(p, wild))
		}
	}
	ways := map[string]role{
		"Wait": oneByOne((*player).wait),
		"Test": oneByOne(func(p *player, r ft.Request) error {
			final, err := p.testUntilOver(r)
			p.equal("final", final, !errors.Is(err, ft.ErrProcFailedPending))
			return err
		}),
		"Done": oneByOne(func(p *player, r ft.Request) error {
			p.await(r.Done())
			return errorOf(r.Wait(p.ended()))
		}),
		"WaitAny": waitsForAny,
		"WaitAll": waitsForAll,
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) { play(t, cast(3, 1), way, diesOn("posted"), sendsOn("send", 0, 1)) })
	}
}

func waitsForAny(p *player) {
	dead, live, wild := threeReceives(p)
	next := func(want int) error {
		i, _, err := ft.WaitAny(p.Ctx, wild, live, dead)
		p.equal("the index", i, want)
		return err
	}
	p.fails(next(2), ft.ErrProcFailed, 1)
	p.fails(next(0), ft.ErrProcFailedPending, 1)
	p.fails(next(0), ft.ErrProcFailedPending, 1)
	p.w.AckFailed(1)
	i, _, err := ft.WaitAny(p.briefly(), wild, live, dead)
	p.Want(err, context.DeadlineExceeded)
	p.equal("the index", i, -1)
	p.say("send")
	p.await(wild.Done())
	p.Must(next(0))
	p.Must(next(1))
	p.Must(next(-1))
}

func waitsForAll(p *player) {
	dead, live, wild := threeReceives(p)
	all := p.aside(func() error { return ft.WaitAll(p.Ctx, wild, dead, live) })
	p.awaitQueue("posted", 1)
	p.say("send")
	joined, ok := all().(interface{ Unwrap() []error })
	if !ok || len(joined.Unwrap()) != 2 {
		p.Fatalf("got %v, want two errors", joined)
	}
	for _, err := range joined.Unwrap() {
		p.fails(err, ft.ErrProcFailed, 1)
	}
	for _, r := range []ft.Request{dead, live, wild} {
		p.spent(r)
	}
	p.get(p.w, 2, 2, 1)
}

func TestQ3_WaitAllCancelsWhatIsLeftWhenItsContextEnds(t *testing.T) {
	play(t, cast(2), func(p *player) {
		arrived, missing := 0, guard
		requests := []ft.Request{
			p.w.Irecv(ft.Value(&missing), 1, 1), p.w.Isend(ft.Slice(ramp(0, bulkInts)), 1, 0), p.w.Irecv(ft.Value(&arrived), 1, 0), {},
		}
		p.await(requests[2].Done())
		p.Want(ft.WaitAll(p.briefly(), requests...), context.DeadlineExceeded)
		for _, r := range requests {
			p.spent(r)
		}
		p.put(p.w, 3, 1, 0)
		p.get(p.w, 2, 1, 1)
		p.sameInts("the buffers", []int{arrived, missing}, []int{1, guard})
	}, func(p *player) {
		p.put(p.w, 1, 0, 0)
		p.Eventually("the message after the canceled one", func() bool {
			status, _, err := p.w.Iprobe(0, 0)
			p.Must(err)
			return status.Count == 1
		})
		p.get(p.w, 3, 0, 0)
		p.put(p.w, 2, 0, 1)
	})
}

// blockEverywhere has goroutines block, in every way, on rank 1. It returns their results.
func blockEverywhere(p *player, c *ft.Comm) (results []func() error) {
	receive := func() ft.Request { return c.Irecv(ft.Buffer{}, 1, 0) }
	for _, call := range []func() error{
		func() error { return c.Ssend(p.Ctx, ft.Buffer{}, 1, 0) },
		func() error { return c.Send(p.Ctx, ft.Slice(ramp(0, bulkInts)), 1, 0) },
		func() error { return errorOf(c.Probe(p.Ctx, 1, 0)) },
		func() error { return p.tryGet(c, 1, 0) },
		func() error { return p.tryGet(c, ft.AnySource, 0) },
		func() error { return p.wait(receive()) },
		func() error { return ft.WaitAll(p.Ctx, receive()) },
		func() error { _, _, err := ft.WaitAny(p.Ctx, receive()); return err },
		func() error { r := receive(); <-r.Done(); return p.wait(r) },
		func() error { return c.Barrier(p.Ctx) },
	} {
		results = append(results, p.aside(call))
	}
	p.awaitQueue("posted", 6+bits.Len(uint(c.Size()-1))) // a barrier posts the receives of all its rounds at once
	p.awaitQueue("rendezvous", 2)
	p.say("blocked")
	return results
}

func TestQ6_ADeathWakesEveryGoroutine(t *testing.T) {
	play(t, cast(2, 1), func(p *player) {
		for _, result := range blockEverywhere(p, p.w) {
			p.fails(result(), ft.ErrProcFailed, 1)
		}
	}, diesOn("blocked"))
}

func TestG9_Q6_R1_R4_ARevokeWakesEveryGoroutine(t *testing.T) {
	play(t, cast(2), func(p *player) {
		for _, result := range blockEverywhere(p, p.w) {
			p.fails(result(), ft.ErrRevoked)
		}
		p.sameInts("the failed", p.w.Failed(), nil)
	}, func(p *player) {
		p.hear("blocked")
		p.Must(p.w.Revoke())
	})
}
