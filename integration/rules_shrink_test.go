package integration

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestS1_S3_S5_S7_S9_ShrinkMakesAFreshCommunicatorOfTheSurvivors(t *testing.T) {
	play(t, cast(5, 1, 2), func(p *player) {
		reversed := p.made(p.w.Split(p.Ctx, 0, -p.me))
		if p.me == 0 {
			p.put(reversed, 1, 0, 0)
		}
		if p.meet("ready"); p.me == 1 {
			p.Die()
		}
		// One rank's knowledge is enough.
		if p.me == 3 {
			p.fails(p.tryGet(reversed, 3, 0), ft.ErrProcFailed, 3)
			reversed.AckFailed(1)
		}
		shrunk := p.shrink(reversed)
		p.works(shrunk, 4, 3, 2, 0)
		p.equal("revoked", shrunk.Revoked(), false)

		if p.meet("shrunk", 0, 2, 3, 4); p.me == 2 {
			p.Die()
		}
		p.AwaitFailed(2)
		p.sameInts("the failed", shrunk.Failed(), []int{2})
		p.equal("acknowledged", shrunk.AckFailed(0), 0)
		p.sameInts("the old members", p.members(reversed), []int{4, 3, 2, 1, 0})
		switch p.me {
		case 0:
			p.put(shrunk, 2, 0, 0)
		case 4:
			p.get(shrunk, 2, 3, 0)
			p.get(reversed, 1, 4, 0)
		}
		p.Must(reversed.Free())
	})
}

func TestS2_S3_S4_ShrinkSucceedsWhileRanksDie(t *testing.T) {
	lost, survivors, arm := doomed(7, 3)
	play(t, cast(7, lost...), func(p *player) {
		arm(p)
		var history strings.Builder
		for c := p.w; !slices.Equal(p.members(c), survivors); {
			c = p.shrink(c)
			p.equal("this rank", p.members(c)[c.Rank()], p.me)
			fmt.Fprintln(&history, p.members(c))
		}
		p.unanimous("history", history.String(), survivors...)
	})
}

func TestS6_S10_ARankThatDiesAfterContributingStaysAMember(t *testing.T) {
	play(t, cast(3, 2), func(p *player) {
		if p.me == 0 {
			p.meet("begun")
		}
		f := p.w.Ishrink()
		if p.me != 0 {
			c, err := f.Wait(p.briefly())
			p.Want(err, context.DeadlineExceeded)
			p.equal("the result so far", c, (*ft.Comm)(nil))
			p.meet("begun")
		}
		p.await(f.Done())
		p.lose(2)
		c := p.made(f.Wait(p.Ctx))
		if again := p.made(f.Wait(p.Ctx)); again != c || c.Size() != 3 {
			p.Fatalf("got %v of size %d, and then %v", c, c.Size(), again)
		}
		p.fails(c.Barrier(p.Ctx), ft.ErrProcFailed, 2)
	})
}

func TestS8_ShrinkWithNoFailureAndWithOneSurvivor(t *testing.T) {
	play(t, cast(3, 0, 2), func(p *player) {
		same := p.shrink(p.w)
		p.works(same, 0, 1, 2)
		if p.meet("shrunk"); p.me != 1 {
			p.Die()
		}
		alone := p.shrink(same)
		p.works(alone, 1)
		p.agrees(alone, 7, 7)
		p.works(p.shrink(alone), 1)
	})
}

func TestS11_IshrinksOfOverlappingCommunicatorsInAnyOrder(t *testing.T) {
	play(t, cast(4, 3), func(p *player) {
		comms := p.dups(2)
		if p.lose(3); p.me == 1 {
			slices.Reverse(comms)
		}
		futures := []*ft.Future[*ft.Comm]{comms[0].Ishrink(), comms[1].Ishrink()}
		if p.me == 1 {
			slices.Reverse(futures)
		}
		for _, f := range futures {
			p.works(p.made(f.Wait(p.Ctx)), 0, 1, 2)
		}
	})
}

func TestAnAbandonedShrinkIsRevokedAndGoesOnWithoutItsRank(t *testing.T) {
	play(t, cast(4), func(p *player) {
		p.Want(errorOf(p.w.Shrink(p.briefly())), context.DeadlineExceeded)
		p.say("abandoned")
		p.works(p.w, 0, 1, 2, 3)
	}, func(p *player) {
		p.hear("abandoned")
		c := p.shrink(p.w)
		p.fails(p.tryGet(c, 0, 0), ft.ErrRevoked)
		p.works(p.shrink(c), 1, 2, 3)
		p.works(p.w, 0, 1, 2, 3)
	})
}

// recoverOnce kills one of 4 ranks that loop over Allreduce.
func recoverOnce(t *testing.T, transport string, random *rand.Rand) {
	victim, delay := random.IntN(4), time.Duration(random.Int64N(int64(10*time.Millisecond)))
	ranktest.Run(t, ranktest.Spec{Ranks: 4, Transport: transport, Lost: []int{victim}}, func(r *ranktest.Rank) {
		p := newPlayer(r)
		if p.me == victim {
			p.dieIn(delay)
		}
		count := func(c *ft.Comm) error {
			one, sum := 1, 0
			err := c.Allreduce(p.Ctx, ft.Value(&one), ft.Value(&sum), ft.Sum)
			if err == nil {
				p.equal("the sum", sum, c.Size())
			}
			return err
		}
		var err error
		for err == nil {
			err = count(p.w)
		}
		if !ft.Recoverable(err) {
			p.Fatal(err)
		}
		p.Must(p.w.Revoke())
		shrunk := p.shrink(p.w)
		p.equal("the size", shrunk.Size(), 3)
		p.Must(count(shrunk))
	})
}

var recoveries = flag.Int("recoveries", 5, "seeds of TestS5_RecoveryFromAKillAtARandomInstant on each transport")

func TestS5_RecoveryFromAKillAtARandomInstant(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			ranktest.Repeat(t, *recoveries, func(t *testing.T, random *rand.Rand) { recoverOnce(t, transport, random) })
		})
	}
}
