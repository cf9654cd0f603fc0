package integration

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestF1_FreeIsLocalOnADamagedCommunicator(t *testing.T) {
	play(t, cast(4, 3), func(p *player) {
		c := p.dup()
		allreduce := func() ft.Request { return c.Iallreduce(ft.Value(&p.me), ft.Value(new(int)), ft.Sum) }
		switch p.meet("made"); p.me {
		case 3:
			allreduce()
			p.Die()
		case 0:
			p.fails(p.wait(allreduce()), ft.ErrProcFailed, 3)
			p.Must(c.Revoke())
			p.Must(c.Free())
			p.say("freed")
		default:
			p.hear("freed")
			if err := p.wait(allreduce()); !ft.Recoverable(err) {
				p.Fatalf("got %v", err)
			}
			p.Must(c.Free())
		}
		for _, err := range []error{c.Free(), c.Revoke(), c.Barrier(p.Ctx), p.tryGet(c, 0, 0), errorOf(c.Agree(p.Ctx, 0)), errorOf(c.Shrink(p.Ctx))} {
			p.Want(err, ft.ErrInvalid)
		}
		p.sameInts("the members", p.members(c), []int{0, 1, 2, 3})
	})
}

func TestF2_RequestsOutliveFree(t *testing.T) {
	play(t, cast(2), func(p *player) {
		contexts := p.Metric("muster_contexts")
		c, other := p.dup(), 1-p.me
		if p.me == 1 {
			p.hear("freed")
		}
		got, sum := make([]int, bulkInts), ramp(p.me, bulkInts)
		requests := []ft.Request{
			c.Isend(ft.Slice(ramp(p.me, bulkInts)), other, 0), c.Irecv(ft.Slice(got), other, 0),
			c.Iallreduce(ft.Slice(sum), ft.Slice(sum), ft.Max),
		}
		agreement := c.Iagree(without(p.me))
		p.Must(c.Free())
		p.say("freed")
		p.Must(ft.WaitAll(p.Ctx, requests...))
		p.sameInts("the message", got, ramp(other, bulkInts))
		p.sameInts("the reduction", sum, ramp(1, bulkInts))
		flags, err := agreement.Wait(p.Ctx)
		p.Must(err)
		p.equal("the flags", flags, without(0, 1))
		p.Eventually("the context to go", func() bool { return p.Metric("muster_contexts") == contexts })
	})
}

// In the tree of 4, rank 3 hears the decision from rank 1, which freezes after passing its part up.
// So rank 3 can get it only from ranks that have returned, freed the communicator and begun to close.
func TestF3_AnAgreementIsAnsweredAfterFreeAndDuringClose(t *testing.T) {
	play(t, cast(4, 1), func(p *player) {
		c := p.dup()
		p.agrees(c, 0, 0)
		if p.me == 2 {
			p.hear("begun")
			p.freeze(1)
		}
		f := c.Iagree(without(p.me))
		switch p.me {
		case 1:
			p.get(p.w, 3, 3, 0) // follows rank 3's part
			p.Must(p.w.Ssend(p.Ctx, ft.Buffer{}, 0, 0))
			p.say("begun")
			p.hear("never")
		case 3:
			p.put(p.w, 3, 1, 0)
			p.hear("freed-0")
			p.hear("freed-2")
			p.open(f.Done())
			p.Signal(1, syscall.SIGKILL)
		case 0:
			p.Must(p.tryGet(p.w, 1, 0))
		}
		flags, err := f.Wait(p.Ctx)
		p.Must(err)
		p.equal("the flags", flags, without(0, 1, 2, 3))
		p.Must(c.Free())
		p.say(fmt.Sprint("freed-", p.me))
	})
}

// awaitClosing waits until another goroutine is in Close.
func (p *player) awaitClosing() {
	p.Helper()
	p.Eventually("Close to begin", func() bool { return errors.Is(p.w.Send(p.Ctx, ft.Buffer{}, ft.ProcNull, 0), ft.ErrClosed) })
}

// beginClose calls Close on another goroutine, and returns the way to wait for its error.
func (p *player) beginClose() func() error {
	result := p.aside(func() error { return p.Job.Close(p.Ctx) })
	p.awaitClosing()
	return result
}

func TestF4_F5_CloseSucceedsWhoeverDies(t *testing.T) {
	moments := map[string]func(p *player, victim int){
		"before": func(p *player, victim int) { p.lose(victim) },
		"while the others close": func(p *player, victim int) {
			if p.me == victim {
				p.meet("closing")
				p.Die()
			}
			closed := p.beginClose()
			p.meet("closing")
			p.Must(closed())
		},
		"in its own Close": func(p *player, victim int) {
			if p.me == victim {
				p.beginClose()
				p.Die()
			}
			if p.me == 1 {
				p.AwaitFailed(victim)
			}
		},
	}
	for moment, act := range moments {
		for _, victim := range []int{0, 3} {
			t.Run(fmt.Sprint("rank ", victim, " ", moment), func(t *testing.T) {
				play(t, cast(4, victim), func(p *player) {
					p.works(p.w, 0, 1, 2, 3)
					p.meet("connected")
					act(p, victim)
					p.Must(p.Job.Close(p.Ctx))
				})
			})
		}
	}
}

// firstFailure waits for the first failure in World, and checks it.
func (p *player) firstFailure(rank int, cause ft.Cause) {
	p.Helper()
	for f := range p.w.Failures(p.Ctx) {
		p.equal("the failure", fmt.Sprint(f.Rank, f.Cause), fmt.Sprint(rank, cause))
		return
	}
	p.Fatal("no failure came")
}

func TestF5_ExitingWithoutCloseIsAFailure(t *testing.T) {
	for _, code := range []int{0, 7} {
		t.Run(fmt.Sprint("status ", code), func(t *testing.T) {
			play(t, ranktest.Spec{Ranks: 3, Lost: []int{0}, ExitCode: code}, func(*player) { os.Exit(code) }, func(p *player) {
				p.fails(p.tryGet(p.w, 0, 0), ft.ErrProcFailed, 0)
				p.firstFailure(0, ft.CauseExited)
			})
		})
	}
}

func TestAJobWithNoSurvivorFails(t *testing.T) {
	play(t, ranktest.Spec{Ranks: 3, Lost: []int{0, 1, 2}, ExitCode: 128 + int(syscall.SIGKILL)}, diesAtOnce)
}

func TestF6_InitSucceedsThoughARankDiesWhileJoining(t *testing.T) {
	for i, millis := range []int{0, 5, 20, 50, 80} {
		victim, delay := i%4, time.Duration(millis)*time.Millisecond
		t.Run(delay.String(), func(t *testing.T) {
			spec := cast(4, victim)
			spec.Options = func(rank int) []ft.Option {
				if rank == victim {
					if delay == 0 {
						killSelf()
					}
					time.AfterFunc(delay, killSelf)
				}
				return nil
			}
			play(t, spec, func(p *player) {
				if p.me == victim {
					p.hear("never")
				}
				p.fails(p.w.Barrier(p.Ctx), ft.ErrProcFailed, victim)
				p.works(p.shrink(p.w), slices.Delete(ramp(0, 4), victim, victim+1)...)
			})
		})
	}
}
