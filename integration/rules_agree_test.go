package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// agrees checks the flags of an agreement, and that it fails just when some ranks are to blame.
func (p *player) agrees(c *ft.Comm, own, want uint64, blamed ...int) {
	p.Helper()
	flags, err := c.Agree(p.Ctx, own)
	if p.equal("the flags", flags, want); blamed == nil {
		p.Must(err)
	} else {
		p.fails(err, ft.ErrProcFailed, blamed...)
	}
}

// without returns the flags that lack the bits of some ranks.
func without(ranks ...int) uint64 {
	flags := ^uint64(0)
	for _, rank := range ranks {
		flags &^= 1 << rank
	}
	return flags
}

func TestA1_A2_A10_AgreementsWaitForSlowRanksAndMatchInOrder(t *testing.T) {
	play(t, cast(5), func(p *player) {
		if p.me == 4 {
			p.meet("waiting")
		}
		var futures []*ft.Future[uint64]
		for i := range 10 {
			futures = append(futures, p.w.Iagree(without(p.me, 10+i)))
		}
		if p.me != 4 {
			p.Want(errorOf(futures[0].Wait(p.briefly())), context.DeadlineExceeded)
			p.open(futures[0].Done())
			p.meet("waiting")
		}
		p.agrees(p.w, without(63), without(63))
		for i, f := range slices.Backward(futures) {
			p.await(f.Done())
			for range 2 {
				flags, err := f.Wait(p.Ctx)
				p.Must(err)
				p.equal("the flags", flags, without(0, 1, 2, 3, 4, 10+i))
			}
		}
	})
}

func TestA3_A4_A5_A7_ADeathFailsAgreementsUntilAllAcknowledgeIt(t *testing.T) {
	for _, victim := range []int{0, 3} {
		t.Run(fmt.Sprint("rank", victim), func(t *testing.T) {
			survivors := slices.Delete(ramp(0, 4), victim, victim+1)
			play(t, cast(4, victim), func(p *player) {
				if p.meet("ready"); p.me == victim {
					p.Die()
				}
				for _, rank := range survivors {
					p.agrees(p.w, without(p.me), without(survivors...), victim)
					p.sameInts("the failed", p.w.Failed(), []int{victim})
					if p.me == rank {
						p.equal("acknowledged by the agreements", p.w.AckFailed(0), 0)
						p.w.AckFailed(1)
					}
				}
				p.agrees(p.w, without(p.me), without(survivors...))
			})
		})
	}
}

// doomed draws victims from n ranks. Each dies within moments of calling the function that is returned.
func doomed(n, victims int) (lost, survivors []int, arm role) {
	random := rand.New(rand.NewPCG(ranktest.Seed, 1))
	order := random.Perm(n)
	lost, survivors = order[:victims], slices.Sorted(slices.Values(order[victims:]))
	delays := map[int]time.Duration{}
	for _, rank := range lost {
		delays[rank] = time.Duration(random.Int64N(int64(5 * time.Millisecond)))
	}
	return lost, survivors, func(p *player) {
		p.meet("ready")
		if delay, ok := delays[p.me]; ok {
			p.dieIn(delay)
		}
	}
}

func TestA1_A5_A6_A8_A12_SurvivorsAgreeWhileRanksDie(t *testing.T) {
	lost, survivors, arm := doomed(7, 3)
	play(t, cast(7, lost...), func(p *player) {
		arm(p)
		var history strings.Builder
		for settled := false; !settled; {
			acknowledged := p.w.AckFailed(7)
			own := without(p.me)
			if acknowledged < len(lost) {
				own &^= 1 << 63
			}
			flags, err := p.w.Agree(p.Ctx, own)
			settled = p.mayFail(err) && flags>>63 == 1
			p.equal("the survivors' bits", flags&^without(survivors...), uint64(0))
			fmt.Fprintln(&history, flags, err != nil)
		}
		fmt.Fprintln(&history, slices.Sorted(slices.Values(p.w.Failed()[:p.w.AckFailed(0)])))
		p.unanimous("history", history.String(), survivors...)
	})
}

func TestA11_AgreementsMatchAfterUnequalNumbersOfCollectives(t *testing.T) {
	play(t, cast(4, 3), func(p *player) {
		var barriers []ft.Request
		for range 3 - p.me {
			barriers = append(barriers, p.w.Ibarrier())
		}
		p.lose(3)
		p.Want(ft.WaitAll(p.Ctx, barriers...), ft.ErrProcFailed)
		p.agrees(p.w, without(p.me), without(0, 1, 2), 3)
		p.works(p.shrink(p.w), 0, 1, 2)
	})
}

func TestAnAbandonedAgreementFinishesInTheBackground(t *testing.T) {
	play(t, cast(3), func(p *player) {
		p.Want(errorOf(p.w.Agree(p.briefly(), without(0))), context.DeadlineExceeded)
		p.say("abandoned")
		p.hear("agreed")
		p.agrees(p.w, 3, 1)
	}, func(p *player) {
		p.hear("abandoned")
		p.agrees(p.w, without(p.me), without(0, 1, 2))
		p.say("agreed")
		p.agrees(p.w, 5, 1)
	})
}

func TestAgreeAgainstShrinkIsInvalidEverywhere(t *testing.T) {
	play(t, cast(3), func(p *player) {
		if p.me == 1 {
			p.Want(errorOf(p.w.Shrink(p.Ctx)), ft.ErrInvalid)
		} else {
			p.Want(errorOf(p.w.Agree(p.Ctx, 1)), ft.ErrInvalid)
		}
		p.agrees(p.w, 1, 1)
	})
}
