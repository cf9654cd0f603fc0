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

func (p *player) awaitRevoked(c *ft.Comm) {
	p.Helper()
	p.Eventually("the revoke", c.Revoked)
}

func TestR1_R3_R5_R7_R8_R13_ARevokedCommunicatorRefusesAllButLocalCalls(t *testing.T) {
	play(t, cast(3), func(p *player) {
		next, previous := (p.me+1)%3, (p.me+2)%3
		p.put(p.w, 1, next, 0)
		p.put(p.w, 2, next, 1)
		claimed, err := p.w.Mprobe(p.Ctx, previous, 1)
		p.Must(err)
		p.equal("revoked", p.w.Revoked(), false)
		if p.meet("queued"); p.me == 2 {
			p.Must(p.w.Revoke())
			p.equal("revoked", p.w.Revoked(), true)
		}
		p.awaitRevoked(p.w)

		c, b := p.w, ft.Value(new(int))
		_, _, probeErr := c.Iprobe(previous, 0)
		for _, err := range []error{
			p.tryGet(c, previous, 0), probeErr, errorOf(c.Probe(p.Ctx, previous, 0)), errorOf(claimed.Recv(p.Ctx, b)),
			c.Send(p.Ctx, b, next, 0), c.Send(p.Ctx, b, p.me, 0), c.Bsend(b, next, 0), c.SendActive(p.Ctx, next, 0, nil, b),
			p.wait(c.Isend(b, next, 0)), p.wait(c.Irecv(b, ft.AnySource, 0)), p.wait(c.Ibarrier()),
			errorOf(c.Sendrecv(p.Ctx, ft.Buffer{}, next, 0, b, previous, 0)),
			c.Bcast(p.Ctx, b, 0), errorOf(c.Dup(p.Ctx)), errorOf(c.Split(p.Ctx, 0, 0)),
		} {
			p.fails(err, ft.ErrRevoked)
		}
		p.sameInts("the local calls", []int{c.Rank(), c.Size(), len(c.Failed()), c.AckFailed(3)}, []int{p.me, 3, 0, 0})
		p.sameInts("the members", p.members(c), []int{0, 1, 2})
		p.equal("revoked", c.Revoked(), true)
		p.Must(c.Free())
	})
}

func TestR2_ARevokePassesDeadNeighbours(t *testing.T) {
	// In the binomial graph of 8, these are all the neighbours of rank 0.
	dead := []int{1, 2, 4, 6, 7}
	play(t, cast(8, dead...), func(p *player) {
		if p.meet("ready"); slices.Contains(dead, p.me) {
			p.hear("never")
		}
		if p.me == 0 {
			for _, rank := range dead {
				p.freeze(rank)
			}
			p.Must(p.w.Revoke())
			for _, rank := range dead {
				p.Signal(rank, syscall.SIGKILL)
			}
		}
		p.awaitRevoked(p.w)
	})
}

func TestR4_R12_RevokedComesBeforeFailed(t *testing.T) {
	play(t, cast(3, 2), func(p *player) {
		p.AwaitFailed(2)
		pending := p.w.Irecv(ft.Buffer{}, ft.AnySource, 0)
		p.fails(p.wait(pending), ft.ErrProcFailedPending, 2)
		p.say("pending")
		p.Eventually("ErrRevoked", func() bool { return errors.Is(p.tryGet(p.w, 2, 0), ft.ErrRevoked) })
		for _, err := range []error{p.wait(pending), p.w.Send(p.Ctx, ft.Buffer{}, 2, 0), p.w.Barrier(p.Ctx), p.tryGet(p.w, ft.AnySource, 0)} {
			p.fails(err, ft.ErrRevoked)
		}
		p.spent(pending)
	}, func(p *player) {
		p.hear("pending")
		p.Must(p.w.Revoke())
	}, diesAtOnce)
}

func TestA9_R6_R9_AgreementsOutliveManyRevokes(t *testing.T) {
	play(t, cast(4), func(p *player) {
		if p.me == 3 {
			p.awaitRevoked(p.w)
		}
		agreement, shrinking := p.w.Iagree(0xf0|1<<p.me), p.w.Ishrink()
		second := p.aside(p.w.Revoke)
		p.Must(errors.Join(p.w.Revoke(), second(), p.w.Revoke()))
		flags, err := agreement.Wait(p.Ctx)
		p.Must(err)
		p.equal("the flags", flags, uint64(0xf0))
		p.works(p.made(shrinking.Wait(p.Ctx)), 0, 1, 2, 3)
		p.agrees(p.w, 6, 6)
	})
}

func TestR10_AllOrNoneHearARevokeWhoseAuthorDies(t *testing.T) {
	play(t, cast(8, 0), func(p *player) {
		if p.meet("ready"); p.me == 0 {
			// Only rank 4 has a link, so the others' notices are still waiting for theirs.
			p.Must(p.w.Ssend(p.Ctx, ft.Buffer{}, 4, 0))
			p.Must(p.w.Revoke())
			p.Die()
		}
		if p.me == 4 {
			p.Must(p.tryGet(p.w, 0, 0))
		}
		p.AwaitFailed(0)
		p.awaitRevoked(p.w)
	})
}

func TestR11_OnlyThatCommunicatorIsRevoked(t *testing.T) {
	play(t, cast(3), func(p *player) {
		c, sibling := p.dup(), p.dup()
		child, part := p.made(c.Dup(p.Ctx)), p.made(c.Split(p.Ctx, 0, 0))
		if p.meet("made"); p.me == 1 {
			p.Must(c.Revoke())
		}
		p.fails(c.Barrier(p.Ctx), ft.ErrRevoked)
		for _, other := range []*ft.Comm{p.w, sibling, child, part} {
			p.works(other, 0, 1, 2)
		}
	})
}

func TestR11_ARevokeEndsAnAllreduce(t *testing.T) {
	for name, earlier := range map[string]int{"first": 0, "later": 3} {
		t.Run(name, func(t *testing.T) {
			play(t, cast(8), func(p *player) {
				for range earlier {
					p.works(p.w, ramp(0, 8)...)
				}
				var r ft.Request
				if p.me != 0 {
					r = p.w.Iallreduce(ft.Value(&p.me), ft.Value(new(int)), ft.Sum)
				}
				if p.meet("entered"); p.me == 0 {
					p.Must(p.w.Revoke())
					r = p.w.Iallreduce(ft.Value(&p.me), ft.Value(new(int)), ft.Sum)
				}
				p.fails(p.wait(r), ft.ErrRevoked)
			})
		})
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// churn makes, revokes, shrinks and frees communicators, and checks that nothing is left of them.
func churn(t *testing.T, rounds int) {
	const slack = 512 << 10
	play(t, ranktest.Spec{Ranks: 4, Timeout: 5 * time.Minute}, func(p *player) {
		contexts := p.Metric("muster_contexts")
		run := func(rounds int) int {
			for round := range rounds {
				c := p.dup()
				// When one rank alone revokes, the others depend on a notice that may have come early.
				if round%2 == 0 || round/2%4 == p.me {
					p.Must(c.Revoke())
				}
				p.fails(c.Barrier(p.Ctx), ft.ErrRevoked)
				shrunk := p.shrink(c)
				p.works(shrunk, 0, 1, 2, 3)
				p.Must(errors.Join(c.Free(), shrunk.Free()))
			}
			p.Eventually("the contexts to go", func() bool { return p.Metric("muster_contexts") == contexts })
			p.meet(fmt.Sprint("quiet", rounds))
			return liveHeap()
		}
		before, after := run(rounds/10), run(rounds-rounds/10)
		if p.Logf("live heap: %d bytes, then %d", before, after); after > before+slack {
			p.Fatal("memory has grown")
		}
	})
}

func TestR14_R15_RevokesThatRaceCreationAndFree(t *testing.T) { churn(t, 1000) }

func TestR15_ARankThatHasFreedStillForwardsARevoke(t *testing.T) {
	// Of 8 ranks, 3 is no neighbour of 0.
	play(t, cast(8), func(p *player) {
		c := p.dup()
		if p.me != 0 && p.me != 3 {
			p.Must(c.Free())
		}
		switch p.meet("freed"); p.me {
		case 0:
			p.Must(c.Revoke())
		case 3:
			p.awaitRevoked(c)
		}
	})
}

func TestG14_R16_ARevokeCutsAMatchedTransfer(t *testing.T) {
	play(t, cast(2), func(p *player) {
		c := p.dup()
		p.Must(errorOf(c.Probe(p.Ctx, 1, 0)))
		p.freeze(1)
		got := make([]int, bulkInts)
		r := c.Irecv(ft.Slice(got), 1, 0)
		p.active(r)
		p.Must(c.Revoke())
		p.Signal(1, syscall.SIGCONT)
		p.fails(p.wait(r), ft.ErrRevoked)
		copy(got, guarded(bulkInts))
		p.works(p.w, 0, 1)
		p.sameInts("the buffer", got, guarded(bulkInts))
	}, func(p *player) {
		p.fails(p.wait(offersGaps(p.dup())), ft.ErrRevoked)
		p.works(p.w, 0, 1)
	})
}
