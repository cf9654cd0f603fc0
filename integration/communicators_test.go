package integration

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
)

func TestSplitOrdersByKeyAndTranslateFollowsProcesses(t *testing.T) {
	play(t, cast(6), func(p *player) {
		colors, keys := []int{7, math.MaxInt, 7, -5, 7, math.MaxInt}, []int{1, 0, math.MinInt, 0, 1, 0}
		part := p.made(p.w.Split(p.Ctx, colors[p.me], keys[p.me]))
		if p.me == 3 {
			p.equal("the communicator of a negative color", part, (*ft.Comm)(nil))
			return
		}
		members := map[int][]int{7: {2, 0, 4}, math.MaxInt: {1, 5}}[colors[p.me]]
		p.works(part, members...)
		p.works(p.made(part.Dup(p.Ctx)), members...)
		p.works(p.made(part.Split(p.Ctx, part.Rank(), 0)), p.me)
		p.Must(part.Free())
		for rank := -1; rank <= 6; rank++ {
			got, ok := p.w.Translate(rank, part)
			p.equal("the translation", got, slices.Index(members, rank))
			p.equal("found", ok, got >= 0)
		}
	})
}

func TestFailuresYieldsThePastAndThenEachNewOne(t *testing.T) {
	play(t, cast(3, 1, 2), func(p *player) {
		start := time.Now()
		c, freed := p.made(p.w.Split(p.Ctx, 0, -p.me)), p.dup()
		watched := p.aside(func() error { return fmt.Errorf("%d", len(slices.Collect(freed.Failures(p.Ctx)))) })
		p.Must(freed.Free())
		p.equal("the failures until Free", watched().Error(), "0")
		p.equal("the failures until a deadline", len(slices.Collect(c.Failures(p.briefly()))), 0)
		p.lose(2)

		var ranks []int
		for f := range c.Failures(p.Ctx) {
			if f.Cause != ft.CauseExited || f.At.Before(start) || f.At.After(time.Now()) {
				p.Fatalf("got %+v", f)
			}
			if ranks = append(ranks, f.Rank); len(ranks) == 2 {
				break
			}
			p.say("first")
		}
		p.sameInts("the ranks", ranks, []int{0, 1})
	}, func(p *player) {
		p.made(p.w.Split(p.Ctx, 0, -p.me))
		p.dup()
		p.lose(2)
		diesOn("first")(p)
	})
}
