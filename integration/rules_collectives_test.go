package integration

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
)

// startEach begins one collective of each kind, each on a communicator of its own, with rank 0 as
// root. A result checks the output if the collective has succeeded, and returns its error.
func startEach(p *player, comms []*ft.Comm, n int) map[string]func() error {
	size, results := p.w.Size(), map[string]func() error{}
	own, counts := ramp(p.me*n, n), slices.Repeat([]int{n}, size)
	sum, all := make([]int, n), ramp(0, size*n)
	for i, v := range all {
		sum[i%n] += v
	}
	add := func(name string, want []int, begin func(c *ft.Comm, recv ft.Buffer) ft.Request) {
		got := make([]int, len(want))
		if name == "Bcast" && p.me == 0 {
			copy(got, want)
		}
		r := begin(comms[len(results)], ft.Slice(got))
		results[name] = func() error {
			err := p.wait(r)
			if err == nil && (p.me == 0 || !slices.Contains(rootedCollectives, name)) {
				p.sameInts(name, got, want)
			}
			p.sameInts("the buffer that "+name+" only sends", own, ramp(p.me*n, n))
			return err
		}
	}
	send := ft.Slice(own)
	add("Barrier", nil, func(c *ft.Comm, _ ft.Buffer) ft.Request { return c.Ibarrier() })
	add("Bcast", ramp(0, n), func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Ibcast(b, 0) })
	add("Reduce", sum, func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Ireduce(send, b, ft.Sum, 0) })
	add("Allreduce", sum, func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Iallreduce(send, b, ft.Sum) })
	add("Gather", all, func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Igather(send, b, 0) })
	add("Gatherv", all, func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Igatherv(send, b, counts, 0) })
	add("Allgather", all, func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Iallgather(send, b) })
	add("Allgatherv", all, func(c *ft.Comm, b ft.Buffer) ft.Request { return c.Iallgatherv(send, b, counts) })
	return results
}

const collectiveKinds = 8

var rootedCollectives = []string{"Reduce", "Gather", "Gatherv"}

func (p *player) dups(n int) []*ft.Comm {
	comms := make([]*ft.Comm, n)
	for i := range comms {
		comms[i] = p.dup()
	}
	return comms
}

func TestC1_C2_C3_C4_C5_C6_C7_ARankDiesBeforeEntering(t *testing.T) {
	for _, victim := range []int{0, 2} {
		t.Run(fmt.Sprint("rank", victim), func(t *testing.T) {
			play(t, cast(5, victim), func(p *player) {
				small, large := p.dups(collectiveKinds), p.dups(collectiveKinds)
				var started []map[string]func() error
				if p.me != victim {
					started = append(started, startEach(p, small, eagerInts), startEach(p, large, bulkInts/8))
				}
				p.lose(victim)
				for _, results := range started {
					for name, result := range results {
						open := name == "Bcast" && victim != 0 || slices.Contains(rootedCollectives, name) && p.me != 0
						if err := result(); err != nil || !open {
							p.fails(err, ft.ErrProcFailed, victim)
						}
					}
				}
				revoked := slices.ContainsFunc(slices.Concat(small, large), (*ft.Comm).Revoked)
				p.equal("revoked", revoked, false)
			})
		})
	}
}

func TestC2_C3_C12_WhateverSucceedsDuringADeathIsWhole(t *testing.T) {
	lost, _, arm := doomed(5, 1)
	play(t, cast(5, lost...), func(p *player) {
		comms := p.dups(collectiveKinds)
		arm(p)
		for round, whole := 0, true; whole; round++ {
			for _, result := range startEach(p, comms, 1<<(round%3*6)) {
				whole = p.mayFail(result()) && whole
			}
		}
	})
}

func TestC8_C9_OnlyShrinkRepairsCollectivesAndNoFragmentIsLeft(t *testing.T) {
	play(t, cast(4, 3), func(p *player) {
		var r ft.Request
		if stale := 1000; p.me < 2 {
			r = p.w.Iallreduce(ft.Value(&stale), ft.Value(new(int)), ft.Sum)
		}
		if p.lose(3); p.me < 2 {
			p.fails(p.wait(r), ft.ErrProcFailed, 3)
		}
		p.w.AckFailed(1)
		p.fails(p.w.Barrier(p.Ctx), ft.ErrProcFailed, 3)
		p.fails(p.w.Bcast(p.Ctx, ft.Value(new(int)), p.me), ft.ErrProcFailed, 3)
		p.fails(errorOf(p.w.Dup(p.Ctx)), ft.ErrProcFailed, 3)
		p.fails(errorOf(p.w.Split(p.Ctx, 0, 0)), ft.ErrProcFailed, 3)

		p.put(p.w, p.me, (p.me+1)%3, 0)
		p.get(p.w, (p.me+2)%3, ft.AnySource, ft.AnyTag)
		shrunk, sum := p.shrink(p.w), 0
		p.Must(shrunk.Allreduce(p.Ctx, ft.Value(&p.me), ft.Value(&sum), ft.Sum))
		p.equal("the sum", sum, 3)
		p.meet("summed", 0, 1, 2)
		p.awaitQueue("unexpected", 0)
	})
}

func TestC10_C11_AgreeSettlesAnUnevenCreation(t *testing.T) {
	lost, survivors, arm := doomed(5, 1)
	play(t, cast(5, lost...), func(p *player) {
		arm(p)
		for round := 0; ; round++ {
			c, err := p.w.Split(p.Ctx, 0, 0)
			var made uint64
			if p.mayFail(err) {
				made = 1
			}
			all, err := p.w.Agree(p.Ctx, made)
			if p.mayFail(err); all > made || (c != nil) != (made == 1) {
				p.Fatalf("Split gave %v here, and the agreement is %d", c, all)
			}
			if c != nil {
				p.Must(c.Free())
			}
			if all == 0 {
				p.unanimous("last round", fmt.Sprint(round), survivors...)
				return
			}
		}
	})
}

// A Dup is a dissemination barrier. When rank 3 of 4 freezes after its first round, only rank 1 lacks a message.
func TestC2_C10_ADupSucceedsAtSomeRanksOnly(t *testing.T) {
	play(t, cast(4, 3), func(p *player) {
		if p.linkAll(); p.me == 3 {
			dup := p.aside(func() error { return errorOf(p.w.Dup(p.Ctx)) })
			p.awaitQueue("posted", 2)
			p.say("entered")
			p.Fatal(dup())
		}
		if p.me == 1 {
			p.hear("entered")
			p.freeze(3)
			p.say("frozen")
			p.fails(errorOf(p.w.Dup(p.Ctx)), ft.ErrProcFailed, 3)
			p.say("failed")
			p.hear("shrunk")
			return
		}
		p.hear("frozen")
		c, other := p.dup(), 2-p.me
		if p.meet("made", 0, 2); p.me == 0 {
			p.Signal(3, syscall.SIGKILL)
		}
		p.hear("failed")
		p.put(c, p.me, other, 0)
		p.get(c, other, other, 0)
		if p.meet("used", 0, 2); p.me == 0 {
			p.fails(c.Ssend(p.Ctx, ft.Buffer{}, 1, 0), ft.ErrRevoked)
		}
		p.works(p.shrink(c), 0, 2)
		p.say("shrunk")
	})
}
