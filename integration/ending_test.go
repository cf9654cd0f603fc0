package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/ft"
)

// closesEarly is a rank that others need more of.
func closesEarly(p *player) {
	p.Must(p.Job.Close(p.Ctx))
	p.equal("the job's end", context.Cause(p.Job.Context()), ft.ErrClosed)
	p.Want(p.w.Barrier(p.Ctx), ft.ErrClosed)
	p.say(fmt.Sprint("closed-", p.me))
}

// Each rank after the first closes, and rank 0 needs more of it in a way of its own.
func TestARankThatNeedsMoreOfAClosedOneConvictsIt(t *testing.T) {
	receive := func(c *ft.Comm) ft.Request { return c.Irecv(ft.Buffer{}, 1, 0) }
	needs := []func(p *player, c *ft.Comm) error{
		func(p *player, c *ft.Comm) error { return p.tryGet(c, 1, 0) },
		func(p *player, c *ft.Comm) error { return p.tryGet(c, ft.AnySource, 0) },
		func(p *player, c *ft.Comm) error { return errorOf(c.Probe(p.Ctx, 1, 0)) },
		func(p *player, c *ft.Comm) error { return errorOf(p.probeUntilOver(c, ft.AnySource, 0)) },
		func(p *player, c *ft.Comm) error { return errorOf(p.testUntilOver(receive(c))) },
		func(p *player, c *ft.Comm) error { r := receive(c); p.await(r.Done()); return p.wait(r) },
		func(p *player, c *ft.Comm) error { _, _, err := ft.WaitAny(p.Ctx, receive(c)); return err },
		func(p *player, c *ft.Comm) error { return c.Ssend(p.Ctx, ft.Buffer{}, 1, 0) },
		func(p *player, c *ft.Comm) error { return c.Send(p.Ctx, ft.Slice(ramp(0, bulkInts)), 1, 0) },
		func(p *player, c *ft.Comm) error { return c.Barrier(p.Ctx) },
		func(p *player, c *ft.Comm) error { return errorOf(c.Agree(p.Ctx, 0)) },
	}
	// Rank 0 waits before the others close, or else after.
	for _, order := range []string{"wait", "close"} {
		t.Run(order+" first", func(t *testing.T) {
			play(t, cast(1+len(needs)), func(p *player) {
				pairs := pairsWithRankZero(p)
				if order == "close" {
					p.meet("closing")
				}
				var results []func() error
				for i, need := range needs {
					results = append(results, p.aside(func() error { return need(p, pairs[i]) }))
				}
				if order == "wait" {
					p.awaitQueue("posted", 6)
					p.say("wait")
				}
				for i, result := range results {
					p.fails(result(), ft.ErrProcFailed, 1)
					p.hear(fmt.Sprint("closed-", i+1))
				}
				for f := range p.w.Failures(p.ended()) {
					p.equal("the cause", f.Cause, ft.CauseLeft)
				}
			}, func(p *player) {
				if pairsWithRankZero(p); order == "wait" {
					p.hear("wait")
				}
				closed := p.beginClose()
				p.say(fmt.Sprint("closing-", p.me))
				p.Must(closed())
				closesEarly(p)
			})
		})
	}
}

// pairsWithRankZero makes a communicator of rank 0 and each other rank. Only rank 0 gets them all.
func pairsWithRankZero(p *player) (pairs []*ft.Comm) {
	for rank := 1; rank < p.w.Size(); rank++ {
		color := -1
		if p.me == 0 || p.me == rank {
			color = 0
		}
		pairs = append(pairs, p.made(p.w.Split(p.Ctx, color, 0)))
	}
	p.meet("paired")
	return pairs
}

func TestCloseRefusesAMessageThatWasClaimedAndNeverReceived(t *testing.T) {
	play(t, cast(2), func(p *player) {
		p.fails(p.w.Send(p.Ctx, ft.Slice(ramp(0, bulkInts)), 1, 0), ft.ErrProcFailed, 1)
	}, func(p *player) {
		m, err := p.w.Mprobe(p.Ctx, 0, 0)
		p.Must(err)
		closesEarly(p)
		p.Want(errorOf(m.Recv(p.Ctx, ft.Buffer{})), ft.ErrClosed)
	})
}

func TestF5_CloseIsNoFailureAndDeliversWhatWasSent(t *testing.T) {
	const messages = 12
	play(t, cast(3), func(p *player) {
		// None of these is a wait for rank 1 by the time that it closes.
		idle := p.w.Irecv(ft.Buffer{}, 1, 5)
		p.Want(errorOf(idle.Wait(p.briefly())), context.DeadlineExceeded)
		p.say("timed out")
		p.hear("closing")
		p.awaitQueue("unexpected", messages+1)
		for i := range messages {
			// The looks span more time than a wait would need, but messages come between them.
			p.Want(errorOf(p.w.Probe(p.briefly(), 2, 0)), context.DeadlineExceeded)
			p.active(idle)
			p.get(p.w, i, 1, 0)
		}
		got := make([]int, bulkInts)
		p.Must(errorOf(p.w.Recv(p.Ctx, ft.Slice(got), 1, 0)))
		p.sameInts("the buffered message", got, ramp(0, bulkInts))
		p.put(p.w, 0, 1, 0)

		live := p.w.Irecv(ft.Value(new(int)), ft.AnySource, 0)
		p.say("drained")
		i, _, err := ft.WaitAny(p.Ctx, idle, live)
		p.Must(err)
		p.equal("the index", i, 1)
		p.sameInts("the failed", p.w.Failed(), nil)
	}, func(p *player) {
		p.hear("timed out")
		for i := range messages {
			p.put(p.w, i, 0, 0)
		}
		p.Must(p.w.Bsend(ft.Slice(ramp(0, bulkInts)), 0, 0))
		unmatched := p.w.Irecv(ft.Buffer{}, 0, 1)
		closed := p.beginClose()
		p.Want(p.wait(unmatched), ft.ErrClosed)
		p.say("closing")
		p.Must(closed())
	}, sendsOn("drained", 0))
}

// hasEnded checks that every call gives the error with which the job has ended.
func (p *player) hasEnded(class error) {
	p.Helper()
	p.await(p.Job.Context().Done())
	c, b := p.w, ft.Value(new(int))
	for _, err := range []error{
		context.Cause(p.Job.Context()), c.Send(p.Ctx, b, 0, 0), c.Bsend(b, 0, 0), p.tryGet(c, 0, 0), p.wait(c.Irecv(b, 0, 0)),
		errorOf(c.Probe(p.Ctx, 0, 0)), c.Barrier(p.Ctx), errorOf(c.Dup(p.Ctx)), c.Revoke(), c.Handle(0, func(int, []byte, []byte) {}),
		errorOf(c.Agree(p.Ctx, 0)), errorOf(c.Ishrink().Wait(p.Ctx)), errorOf(ft.Alloc[int](p.Job, 1)),
	} {
		if p.Want(err, class); ft.Recoverable(err) {
			p.Fatalf("%v is recoverable", err)
		}
	}
	p.equal("the failures yielded", len(slices.Collect(c.Failures(p.Ctx))), len(c.Failed()))
	p.Must(p.Ctx.Err())
	p.Must(p.Job.Leave(p.Ctx))
}

func TestLeaveIsAFailureAndEndsTheRanksOwnCalls(t *testing.T) {
	play(t, cast(3), func(p *player) {
		blocked := blockEverywhere(p, p.w)
		p.Must(p.Job.Context().Err())
		p.Must(p.Job.Leave(p.ended()))
		for _, result := range blocked {
			p.Want(result(), ft.ErrClosed)
		}
		p.hasEnded(ft.ErrClosed)
		p.Want(p.Job.Close(p.Ctx), ft.ErrClosed)
	}, func(p *player) {
		p.firstFailure(0, ft.CauseLeft)
		p.works(p.shrink(p.w), 1, 2)
		p.Must(p.Job.Close(p.Ctx))
		p.hasEnded(ft.ErrClosed)
		p.Must(p.Job.Close(p.Ctx))
	})
}

func TestCloseBecomesLeaveWhenItsContextEnds(t *testing.T) {
	play(t, cast(2), func(p *player) {
		p.Want(p.Job.Close(p.briefly()), context.DeadlineExceeded)
		p.hasEnded(ft.ErrClosed)
	}, func(p *player) { p.firstFailure(0, ft.CauseLeft) })
}

func TestAbortEndsEveryRankWithItsReason(t *testing.T) {
	aborted := func(p *player, errs ...error) {
		p.hasEnded(ft.ErrAborted)
		for _, err := range append(errs, p.Job.Close(p.Ctx), context.Cause(p.Job.Context())) {
			if p.Want(err, ft.ErrAborted); !strings.HasSuffix(err.Error(), "by rank 1: the input is corrupt") {
				p.Fatalf("%v does not give the reason", err)
			}
		}
	}
	// Among five, rank 0's barrier waits for nothing from rank 2, which would be convicted for closing.
	play(t, cast(5), func(p *player) {
		var errs []error
		for _, result := range blockEverywhere(p, p.w) {
			errs = append(errs, result())
		}
		aborted(p, errs...)
	}, func(p *player) {
		p.hear("blocked")
		p.hear("closing")
		p.meet("joined", 1, 3, 4) // or the abort would end their Init
		p.Must(p.Job.Abort(p.Ctx, errors.New("the input is corrupt")))
		aborted(p)
	}, func(p *player) {
		closed := p.beginClose()
		p.say("closing")
		aborted(p, closed())
	}, func(p *player) {
		p.meet("joined", 1, 3, 4)
		aborted(p)
	})
}

// Rank 3 is no neighbour of rank 0 in the revoke graph of 8, and only rank 0 has links. So the
// goodbye has a shorter way to go than the revoke.
func TestARankThatClosesAfterARevokeIsNotConvicted(t *testing.T) {
	idle := func(p *player) {
		p.put(p.w, p.me, 0, 0)
		p.hear("over")
	}
	play(t, cast(8), func(p *player) {
		for rank := 1; rank < 8; rank++ {
			p.get(p.w, rank, rank, 0)
		}
		p.hear("waiting")
		p.Must(errors.Join(p.w.Revoke(), p.Job.Close(p.Ctx)))
	}, idle, idle, func(p *player) {
		p.put(p.w, 3, 0, 0)
		r := p.w.Irecv(ft.Buffer{}, 0, 0)
		done := r.Done()
		p.say("waiting")
		p.await(done)
		p.fails(p.wait(r), ft.ErrRevoked)
		p.sameInts("the failed", p.w.Failed(), nil)
		p.say("over")
	}, idle)
}
