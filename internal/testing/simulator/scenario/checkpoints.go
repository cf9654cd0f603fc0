package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// errTooManyDeaths ends a program that has lost more ranks than it was configured to survive.
var errTooManyDeaths = errors.New("too many deaths")

// resilientProgram saves an array whose content names its step, so that any mixture of versions shows.
func (k *rank) resilientProgram() error {
	dice := rand.New(rand.NewPCG(k.seed, 0))
	length, maps := 1+dice.IntN(1<<dice.IntN(17)), dice.IntN(4) == 0
	cfg := resilient.Config{Copies: 2 + dice.IntN(2)}
	k.doing = "Run"
	c, err := resilient.Run(k.ctx, k.job.World(), cfg, func(ctx context.Context, e *resilient.Epoch) error {
		defer func() {
			k.doing = "Run"
			k.startLateSpare()
		}()
		c := e.Comm()
		k.decide(fmt.Sprint("epoch on ", nameOf(c)), e.Number(), membersOf(c), e.Lost())
		from, to := length*c.Rank()/c.Size(), length*(c.Rank()+1)/c.Size()
		step, err := k.load(ctx, e, length, from, to)
		for ; step <= k.Turns && err == nil; step++ {
			if maps {
				err = k.squares(ctx, c)
			}
			if err == nil {
				err = k.save(ctx, e, step+1, from, pattern(length, step+1)[from:to])
			}
		}
		return err
	})
	if err != nil {
		if k.losses() >= min(cfg.Copies, k.Ranks) && errors.Is(err, resilient.ErrDataLost) || maps && k.losses() >= 3 {
			err = fmt.Errorf("%w: %w", errTooManyDeaths, err)
		}
		return err
	}
	k.decide("the last communicator", nameOf(c), membersOf(c))
	return k.job.World().Free()
}

func (r *run) losses() (count int) {
	for _, k := range r.ranks {
		if r.convicted[k] {
			count++
		}
	}
	return count
}

func (k *rank) load(ctx context.Context, e *resilient.Epoch, length, from, to int) (int, error) {
	k.doing = "Load"
	state, saved := make([]byte, to-from), k.lastSaved
	defer k.giveBack(state)
	step, ok, err := e.Load(ctx, resilient.Piece{Name: "state", Offset: from, Data: ft.Slice(state)})
	if err == nil && step < saved {
		k.accuse("lie: %v has loaded step %d, after a Save of step %d had succeeded", k, step, saved)
	}
	if ok {
		k.expect(state, pattern(length, step)[from:to], "Load")
	}
	return step, err
}

func (k *rank) save(ctx context.Context, e *resilient.Epoch, step, offset int, content []byte) error {
	dawdle()
	k.doing = "Save"
	state := bytes.Clone(content)
	defer k.giveBack(state)
	err := e.Save(ctx, step, resilient.Piece{Name: "state", Offset: offset, Data: ft.Slice(state)})
	if err == nil {
		k.lastSaved = max(k.lastSaved, step)
	}
	return err
}

func (k *rank) squares(ctx context.Context, c *ft.Comm) error {
	k.doing = "Map"
	results, err := resilient.Map(ctx, c, []int{1, 2, 3, 4, 5}, func(_ context.Context, n int) (int, error) {
		dawdle()
		return n * n, nil
	})
	if err == nil && !slices.Equal(results, []int{1, 4, 9, 16, 25}) {
		sched.Fail("lie: %v has %v from Map", k, results)
	}
	return err
}
