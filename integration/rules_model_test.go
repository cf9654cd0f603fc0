package integration

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestG2_G4_G5_G6_G12_OnlyOperationsWithTheDeadFail(t *testing.T) {
	play(t, cast(3, 2), func(p *player) {
		pair := p.made(p.w.Split(p.Ctx, p.me/2, 0))
		var across ft.Request
		var v int
		if p.me == 0 {
			across = p.w.Irecv(ft.Value(&v), 1, 9)
		}
		p.lose(2)

		if p.me == 0 {
			p.fails(p.tryGet(p.w, 2, 0), ft.ErrProcFailed, 2)
			p.fails(p.w.Ssend(p.Ctx, ft.Buffer{}, 2, 0), ft.ErrProcFailed, 2)
			p.fails(p.tryGet(p.w, ft.AnySource, 1), ft.ErrProcFailed, 2)
			p.fails(p.w.Barrier(p.Ctx), ft.ErrProcFailed, 2)
			p.active(across)
		}
		for _, n := range []int{eagerInts, bulkInts} {
			got, other := make([]int, n), 1-p.me
			p.Must(errorOf(p.w.Sendrecv(p.Ctx, ft.Slice(ramp(p.me, n)), other, 0, ft.Slice(got), other, 0)))
			p.sameInts("what the live peer sent", got, ramp(other, n))
		}
		if p.me == 0 {
			p.Must(p.wait(across))
			p.equal("the receive posted before the death", v, 5)
			p.get(pair, 6, ft.AnySource, 0)
		} else {
			p.put(p.w, 5, 0, 9)
			p.put(pair, 6, 0, 0)
		}
		p.works(pair, 0, 1)
		p.sameInts("the failed of a communicator without the dead", pair.Failed(), nil)
	})
}

func TestG3_G7_G11_ErrorsComeAtCompletionAndSpendTheRequest(t *testing.T) {
	play(t, cast(2, 1), func(p *player) {
		p.AwaitFailed(1)
		b := ft.Slice(ramp(0, bulkInts))
		for name, r := range map[string]ft.Request{
			"Isend": p.w.Isend(b, 1, 0), "Issend": p.w.Issend(b, 1, 0), "Irecv": p.w.Irecv(b, 1, 0), "Ibarrier": p.w.Ibarrier(),
		} {
			err := p.wait(r)
			p.fails(err, ft.ErrProcFailed, 1)
			p.equal("the error", err.Error(), "muster: "+name+" at rank 0: process failed: rank 1 (exited)")
			p.spent(r)
		}
	}, diesAtOnce)
}

func TestG10_G14_AFailedReceiveLeavesItsBufferAlone(t *testing.T) {
	play(t, cast(3, 2), func(p *player) {
		named, wild := guarded(bulkInts), guarded(bulkInts)
		r := p.w.Irecv(ft.Slice(named), 2, 0)
		p.say("posted")
		p.fails(errorOf(p.w.Recv(p.Ctx, ft.Slice(wild), ft.AnySource, 0)), ft.ErrProcFailed, 2)
		p.fails(p.wait(r), ft.ErrProcFailed, 2)
		p.say("failed")
		got := make([]int, bulkInts)
		p.Must(errorOf(p.w.Recv(p.Ctx, ft.Slice(got), 1, 0)))
		p.sameInts("the later message", got, ramp(1, bulkInts))
		p.sameInts("the buffers", slices.Concat(named, wild), guarded(2*bulkInts))
	}, func(p *player) {
		p.hear("failed")
		p.Must(p.w.Send(p.Ctx, ft.Slice(ramp(1, bulkInts)), 0, 0))
	}, diesOn("posted"))
}

// frozenRank has rank 2 of 4 stopped, until the others have shrunk without it.
func frozenRank(p *player) {
	p.works(p.w, 0, 1, 2, 3)
	if p.meet("connected"); p.me == 0 {
		p.freeze(2)
		p.say("frozen")
	}
	if p.hear("frozen"); p.me == 2 {
		return
	}
	p.fails(p.w.Barrier(p.Ctx), ft.ErrProcFailed, 2)
	p.works(p.shrink(p.w), 0, 1, 3)
	p.sameInts("the failed", p.w.Failed(), []int{2})
	for f := range p.w.Failures(p.ended()) {
		p.equal("the cause", f.Cause, ft.CauseLeaseExpired)
	}
}

func TestG1_G13_AFrozenRankStaysFailedWhenItWakes(t *testing.T) {
	playMeanwhile(t, ranktest.Spec{Ranks: 4, Lost: []int{2}, LeaseTTL: time.Second}, func(p *player) {
		if frozenRank(p); p.me == 2 {
			var err error
			p.Eventually("the verdict", func() bool {
				err = p.w.Send(p.Ctx, ft.Value(&p.me), 0, 0)
				return err != nil
			})
			p.Want(err, ft.ErrFenced)
			p.Want(errorOf(p.w.Agree(p.Ctx, 0)), ft.ErrFenced)
			p.Want(context.Cause(p.Job.Context()), ft.ErrFenced)
			p.Want(p.Job.Close(p.Ctx), ft.ErrFenced)
			p.say("fenced")
			return
		}
		p.w.AckFailed(1)
		var v int
		if p.me == 0 {
			r := p.w.Irecv(ft.Value(&v), ft.AnySource, 0)
			p.Signal(2, syscall.SIGCONT)
			p.Must(p.wait(r))
			p.equal("the first sender to be heard", v, 1)
			p.awaitQueue("unexpected", 0)
		}
		if p.hear("fenced"); p.me == 1 {
			p.put(p.w, 1, 0, 0)
		}
		p.sameInts("the failed", p.w.Failed(), []int{2})
	})
}

func TestG13_TheJobEndsThoughAFrozenRankNeverWakes(t *testing.T) {
	playMeanwhile(t, ranktest.Spec{Ranks: 4, Lost: []int{2}, LeaseTTL: time.Second}, frozenRank)
}
