package integration

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// busyGoroutines has each of several goroutines exchange messages on World, and run collectives and
// agreements on a communicator of its own.
func busyGoroutines(p *player) {
	const goroutines, rounds = 6, 25
	size := p.w.Size()
	next, previous := (p.me+1)%size, (p.me+size-1)%size
	round := func(c *ft.Comm, tag, i int) error {
		n := []int{1, 900, 40000}[(i+tag)%3]
		got, sum := make([]int, n), i
		err := errors.Join(
			errorOf(p.w.Sendrecv(p.Ctx, ft.Slice(ramp(p.me+i, n)), next, tag, ft.Slice(got), previous, tag)),
			c.Allreduce(p.Ctx, ft.Value(&sum), ft.Value(&sum), ft.Sum))
		shrunk, shrinkErr := c.Shrink(p.Ctx)
		flags, agreeErr := shrunk.Agree(p.Ctx, without(p.me, 9+tag))
		if err = errors.Join(err, shrinkErr, agreeErr, shrunk.Free()); err != nil {
			return err
		}
		if !slices.Equal(got, ramp(previous+i, n)) || sum != i*size || flags != without(append(ramp(0, size), 9+tag)...) {
			return fmt.Errorf("goroutine %d, round %d: wrong data, sum %d or flags %x", tag, i, sum, flags)
		}
		return nil
	}
	var results []func() error
	for tag, c := range p.dups(goroutines) {
		results = append(results, p.aside(func() (err error) {
			for i := 0; i < rounds && err == nil; i++ {
				err = round(c, tag, i)
			}
			return err
		}))
	}
	for _, result := range results {
		p.Must(result())
	}
}

func TestGoroutinesShareARank(t *testing.T) {
	for _, threads := range []string{"GOMAXPROCS=1", "GOMAXPROCS=4"} {
		t.Run(threads, func(t *testing.T) { play(t, ranktest.Spec{Ranks: 3, Env: []string{threads}}, busyGoroutines) })
	}
}

// compute has rank 0, which has one thread, and rank 1 make no call for some lease periods.
func compute(t *testing.T, periods int) {
	spec := ranktest.Spec{Ranks: 3, LeaseTTL: time.Second, Options: func(rank int) []ft.Option {
		runtime.GOMAXPROCS(1 + rank)
		return nil
	}}
	computes := func(p *player) {
		got := make([]int, bulkInts)
		requests := []ft.Request{p.w.Irecv(ft.Slice(got), 2, 0), p.w.Ibarrier()}
		agreement := p.w.Iagree(1)
		for start := time.Now(); time.Since(start) < time.Duration(periods)*spec.LeaseTTL; {
		}
		p.hear("served")
		p.Must(errors.Join(ft.WaitAll(p.Ctx, requests...), errorOf(agreement.Wait(p.Ctx))))
		p.sameInts("the message", got, ramp(0, bulkInts))
		p.works(p.w, 0, 1, 2)
	}
	playMeanwhile(t, spec, computes, computes, func(p *player) {
		for rank := range 2 {
			p.Must(p.w.Send(p.Ctx, ft.Slice(ramp(0, bulkInts)), rank, 0))
		}
		p.Must(p.w.Barrier(p.Ctx))
		p.agrees(p.w, 1, 1)
		p.say("served")
		p.works(p.w, 0, 1, 2)
	})
}

func TestARankThatComputesIsNotLostAndStillServes(t *testing.T) { compute(t, 3) }
