package integration

import (
	"context"
	"fmt"
	"testing"

	"github.com/muster-ft/muster/ft"
)

func TestY1_Y9_ABlockingWildcardIsWithdrawn(t *testing.T) {
	play(t, cast(3, 1), func(p *player) {
		v := guard
		blocked := p.aside(func() error { return errorOf(p.w.Recv(p.Ctx, ft.Value(&v), ft.AnySource, 0)) })
		p.awaitQueue("posted", 1)
		p.say("blocked")
		p.fails(blocked(), ft.ErrProcFailed, 1)
		p.sameInts("the failed", p.w.Failed(), []int{1})
		p.say("withdrawn")
		p.get(p.w, 2, 2, 0)
		p.equal("the withdrawn buffer", v, guard)
	}, diesOn("blocked"), sendsOn("withdrawn", 0))
}

func TestG8_Y2_Y3_Y4_APendingWildcardStaysPosted(t *testing.T) {
	play(t, cast(4, 1, 3), func(p *player) {
		p.AwaitFailed(1)
		var first, second int
		r := p.w.Irecv(ft.Value(&first), ft.AnySource, 0)
		later := p.w.Irecv(ft.Value(&second), 2, 0)
		for range 2 {
			p.fails(p.wait(r), ft.ErrProcFailedPending, 1)
			_, final, err := r.Test()
			p.fails(err, ft.ErrProcFailedPending, 1)
			p.equal("final", final, false)
			p.await(r.Done())
		}
		p.w.AckFailed(1)
		p.active(r)
		p.open(r.Done())

		p.say("acknowledged")
		p.fails(p.wait(r), ft.ErrProcFailedPending, 3)
		p.w.AckFailed(2)
		p.say("acknowledged again")
		p.Must(p.wait(r))
		p.equal("the message", first, 2)
		p.active(later)
		later.Cancel()
		p.Want(p.wait(later), ft.ErrCanceled)
		p.say("over")
	}, diesAtOnce, func(p *player) {
		sendsOn("acknowledged again", 0)(p)
		p.hear("over")
	}, diesOn("acknowledged"))
}

func TestY3_Y5_AMatchBeatsAnUnacknowledgedFailure(t *testing.T) {
	play(t, cast(3, 1), func(p *player) {
		p.AwaitFailed(1)
		var v int
		matching, canceled := p.w.Irecv(ft.Value(&v), ft.AnySource, 0), p.w.Irecv(ft.Buffer{}, ft.AnySource, 5)
		p.fails(p.wait(matching), ft.ErrProcFailedPending, 1)
		canceled.Cancel()
		p.Want(p.wait(canceled), ft.ErrCanceled)
		p.say("pending")
		p.get(p.w, 2, 2, 2)
		p.Must(p.wait(matching))
		p.equal("the message", v, 2)
		p.get(p.w, 2, ft.AnySource, 1)
	}, diesAtOnce, sendsOn("pending", 0, 1, 2))
}

func TestY5_AReceiveThatFailsConsumesNothing(t *testing.T) {
	const messages = 3000
	play(t, cast(3, 1), func(p *player) {
		for next := 0; next < messages; {
			if next == messages/3 {
				p.say("streaming")
			}
			v := guard
			if p.mayFail(errorOf(p.w.Recv(p.Ctx, ft.Value(&v), ft.AnySource, 0))) {
				p.equal("the message", v, next)
				next++
			} else {
				p.equal("the buffer after an error", v, guard)
			}
		}
	}, diesOn("streaming"), func(p *player) {
		for i := range messages {
			if i == 2*messages/3 {
				p.AwaitFailed(1)
			}
			p.put(p.w, i, 0, 0)
		}
	})
}

func TestY6_AnAcknowledgedWildcardBlocksWhileASenderIsLeft(t *testing.T) {
	play(t, cast(3, 1, 2), func(p *player) {
		p.AwaitFailed(1)
		p.w.AckFailed(1)
		p.Want(errorOf(p.w.Recv(p.briefly(), ft.Buffer{}, ft.AnySource, 0)), context.DeadlineExceeded)

		waited, tested := p.w.Irecv(ft.Buffer{}, ft.AnySource, 0), p.w.Irecv(ft.Buffer{}, ft.AnySource, 0)
		p.say("blocked")
		p.fails(p.wait(waited), ft.ErrProcFailedPending, 2)
		p.w.AckFailed(2)
		p.fails(p.wait(waited), ft.ErrProcFailed, 1, 2)
		_, final, err := tested.Test()
		p.fails(err, ft.ErrProcFailed, 1, 2)
		p.equal("final", final, true)
		p.fails(p.tryGet(p.w, ft.AnySource, 0), ft.ErrProcFailed, 1, 2)
		p.fails(errorOf(p.w.Probe(p.Ctx, ft.AnySource, 0)), ft.ErrProcFailed, 1, 2)
	}, diesAtOnce, diesOn("blocked"))
}

func TestY7_Y8_Y10_Y11_Y12_FailedGrowsAndIsAcknowledgedByPrefix(t *testing.T) {
	play(t, cast(4, 2, 3), func(p *player) {
		other := p.dup()
		p.sameInts("the failed", p.w.Failed(), nil)
		p.equal("acknowledged of none", p.w.AckFailed(4), 0)
		p.lose(3)
		p.sameInts("the failed", p.w.Failed(), []int{3})
		if p.meet("one", 0, 1, 2); p.me == 2 {
			p.Die()
		}
		p.AwaitFailed(2)
		p.w.Failed()[0] = guard // the caller's own copy
		p.sameInts("the failed", p.w.Failed(), []int{3, 2})

		if p.me == 0 {
			for _, step := range [][2]int{{0, 0}, {-1, 0}, {1, 1}, {0, 1}} {
				p.equal(fmt.Sprint("AckFailed of ", step[0]), p.w.AckFailed(step[0]), step[1])
			}
			p.fails(p.tryGet(p.w, ft.AnySource, 0), ft.ErrProcFailed, 2)
			p.equal("AckFailed of all", p.w.AckFailed(4), 2)
			p.equal("AckFailed of fewer", p.w.AckFailed(1), 2)
			p.fails(p.tryGet(other, ft.AnySource, 0), ft.ErrProcFailed, 2, 3)
			p.equal("acknowledged on the duplicate", other.AckFailed(0), 0)
		}
		if p.meet("two", 0, 1); p.me == 1 {
			p.equal("acknowledged at another rank", p.w.AckFailed(0), 0)
		}
	})
}
