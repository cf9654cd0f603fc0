package integration

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func cpuTime(p *player) time.Duration {
	var usage syscall.Rusage
	p.Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestABlockedRankUsesAlmostNoCPU(t *testing.T) {
	const window = 2 * time.Second
	blocked := func(call func(p *player) error) role {
		return func(p *player) {
			p.works(p.w, ramp(0, 5)...)
			result := p.aside(func() error { return call(p) })
			start, before := time.Now(), cpuTime(p)
			time.Sleep(window)
			share := float64(cpuTime(p)-before) / float64(time.Since(start))
			if p.Logf("used %.2f%% of a core", 100*share); share >= 0.02 {
				p.Fail()
			}
			p.say(fmt.Sprint("measured-", p.me))
			if err := result(); !errors.Is(err, ft.ErrRevoked) {
				p.Must(err)
			}
		}
	}
	thenAgrees := func(r role) role { return func(p *player) { r(p); p.agrees(p.w, 1, 1) } }
	playMeanwhile(t, cast(5), thenAgrees(func(p *player) {
		p.works(p.w, ramp(0, 5)...)
		for rank := 1; rank < 5; rank++ {
			p.hear(fmt.Sprint("measured-", rank))
		}
		p.Must(p.w.Revoke())
	}),
		thenAgrees(blocked(func(p *player) error { return p.tryGet(p.w, ft.AnySource, 0) })),
		thenAgrees(blocked(func(p *player) error { return p.w.Send(p.Ctx, ft.Slice(make([]int, bulkInts)), 0, 0) })),
		thenAgrees(blocked(func(p *player) error { return p.w.Barrier(p.Ctx) })),
		blocked(func(p *player) error { return errorOf(p.w.Agree(p.Ctx, 1)) }))
}

// The lease is long because each renewal allocates. TCP's log of unacknowledged frames reaches its size
// only after some thousands of messages, so the early batches may allocate.
func TestSteadySmallMessagesAllocateNothing(t *testing.T) {
	const batches, rounds = 6, 700
	play(t, ranktest.Spec{Ranks: 2, LeaseTTL: time.Hour, Timeout: 5 * time.Minute}, func(p *player) {
		runtime.MemProfileRate = 1
		out, in, other := make([]float64, 4), make([]float64, 4), 1-p.me
		ways := []func() error{
			func() error {
				if err := p.w.Send(p.Ctx, ft.Slice(out), other, 0); err != nil {
					return err
				}
				return errorOf(p.w.Recv(p.Ctx, ft.Slice(in), other, 0))
			},
			func() error {
				return ft.WaitAll(p.Ctx, p.w.Irecv(ft.Slice(in), other, 0), p.w.Isend(ft.Slice(out), other, 0))
			},
			func() error { return errorOf(p.w.Sendrecv(p.Ctx, ft.Slice(out), other, 0, ft.Slice(in), other, 0)) },
		}
		before := ranktest.LibraryAllocations()
		if p.Must(ft.SendValue(p.Ctx, p.w, "text", ft.ProcNull, 0)); ranktest.LibraryAllocations() == before {
			p.Fatal("the count misses a call that allocates")
		}
		for i, exchange := range ways {
			var counts []int64
			for batch := range batches {
				before := ranktest.LibraryAllocations()
				for range rounds {
					if err := exchange(); err != nil {
						p.Fatal(err)
					}
				}
				counts = append(counts, ranktest.LibraryAllocations()-before)
				// Reading the profile is what takes the time, so they stop once each has had a batch with none.
				passed := slices.Min(counts) == 0
				p.Note(fmt.Sprint("passed-", i, batch, p.me), fmt.Sprint(passed))
				if passed && p.AwaitNote(fmt.Sprint("passed-", i, batch, other)) == "true" {
					break
				}
			}
			if p.Logf("way %d: allocations in each %d exchanges: %v", i, rounds, counts); slices.Min(counts) > 0 {
				p.Fail()
			}
		}
	})
}

func TestAllocatedMemoryCarriesMessagesAndIsNotFreedInUse(t *testing.T) {
	play(t, cast(2), func(p *player) {
		other := 1 - p.me
		// Addresses and descriptors come round again, and the peer must not use its old mapping.
		for round := range 4 {
			memory, err := ft.Alloc[int](p.Job, 2*bulkInts)
			p.Must(err)
			p.sameInts("new memory", memory, make([]int, 2*bulkInts))
			out, in := memory[:bulkInts], memory[bulkInts:]
			copy(out, ramp(round+p.me, bulkInts))
			r := p.w.Irecv(ft.Slice(in), other, 0)
			p.Want(ft.Free(p.Job, memory), ft.ErrInvalid)
			p.meet(fmt.Sprint("posted", round))
			p.Must(errors.Join(p.w.Send(p.Ctx, ft.Slice(out), other, 0), p.wait(r)))
			p.sameInts("the message", in, ramp(round+other, bulkInts))
			p.Want(ft.Free(p.Job, in), ft.ErrInvalid)
			p.Must(ft.Free(p.Job, memory))
			p.Want(ft.Free(p.Job, memory), ft.ErrInvalid)
		}

		kept, err := ft.Alloc[int](p.Job, 1)
		p.Must(err)
		if kept[0] = 1; p.me == 1 {
			p.hear("reducing")
		}
		r := p.w.Iallreduce(ft.Slice(kept), ft.Slice(kept), ft.Sum)
		if p.me == 0 {
			p.Want(ft.Free(p.Job, kept), ft.ErrInvalid)
			p.say("reducing")
		}
		p.Must(errors.Join(p.wait(r), p.Job.Close(p.Ctx)))
		p.equal("the memory after Close", kept[0], 2)
		p.Must(ft.Free(p.Job, kept))
	})
}
