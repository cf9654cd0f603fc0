package resilient_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

func TestThreeOfFourRetireAtOnce(t *testing.T) {
	for _, cfg := range []resilient.Config{{}, {Copies: 1}, {Parity: 1}} {
		for stays := range 4 {
			p := &program{Config: cfg, steps: 4, retireAt: map[int]int{0: 2, 1: 2, 2: 2, 3: 2}}
			delete(p.retireAt, stays)
			p.afterLoad = func(_ context.Context, _ *ft.Job, e *resilient.Epoch, _ int) error {
				if len(e.Lost()) > 0 {
					return fmt.Errorf("ranks %v count as lost", e.Lost())
				}
				return nil
			}
			p.run(t, 4)
			if p.expect(t, []int{0, 2}, []int{4, 4, 1, 1}); len(p.retired) != 3 || errors.Is(errors.Join(p.retired...), resilient.ErrAllRetired) {
				t.Fatalf("the retirements were %v", p.retired)
			}
		}
	}
}

func TestASpareTakesTheRetiredRanksPlaceAndTheJobGrows(t *testing.T) {
	p := &program{Config: resilient.Config{MaxRanks: 4}, steps: 4, retireAt: map[int]int{0: 1}}
	p.run(t, 2, chaos.Spares(4))
	p.expect(t, []int{0, 1, 2}, []int{2, 2, 4, 4})
}

func TestWhenAllRetireTheNextJobGoesOnFromThatStep(t *testing.T) {
	p := &program{Config: resilient.Config{Dir: t.TempDir(), FlushEvery: time.Hour}, steps: 6, retireAt: map[int]int{0: 3, 1: 4, 2: 4}}
	p.run(t, 3)
	p.expect(t, []int{0, 3}, []int{3, 3, 3, 2})
	if last := slices.DeleteFunc(p.retired, func(err error) bool { return !errors.Is(err, resilient.ErrAllRetired) }); len(last) != 2 {
		t.Errorf("%d ranks were the last", len(last))
	}
	p.retireAt = nil
	p.run(t, 5)
	p.expect(t, []int{4}, []int{5, 5})
}

func TestTooFewToStayPutTheCheckpointOnStorage(t *testing.T) {
	p := &program{Config: resilient.Config{Dir: t.TempDir(), FlushEvery: time.Hour, MinRanks: 3, ReplaceWait: -1}, steps: 6, retireAt: map[int]int{1: 3}}
	p.accept = only(resilient.ErrTooFewRanks, "MinRanks is 3")
	p.run(t, 3)
	p.retireAt, p.accept = nil, nil
	p.run(t, 3)
	p.expect(t, []int{3}, []int{3, 3, 3})
}

func TestAllRetiringWithNoDirSaysSo(t *testing.T) {
	p := &program{steps: 2, retireAt: map[int]int{0: 1, 1: 1}}
	if p.run(t, 2); len(p.retired) != 2 || only(resilient.ErrAllRetired, "with no Dir")(p.retired[0]) != nil {
		t.Errorf("the retirements were %v", p.retired)
	}
}

func TestMaxEpochsCountsThoseInARowThatSaveNothingNew(t *testing.T) {
	// Epoch 1 saves a new step, and the others only that which they have loaded.
	last := 0
	each(t, 2, resilient.Config{MaxEpochs: 2}, func(ctx context.Context, job *ft.Job, e *resilient.Epoch) error {
		_, _, err := e.Load(ctx)
		if err == nil && e.Number() > 0 {
			err = e.Save(ctx, 1)
		}
		if err != nil {
			return err
		}
		if _, _ = e.Comm().Agree(context.WithoutCancel(ctx), 0); e.Comm().Rank() == e.Number()%2 {
			last = e.Number()
			return job.Leave(ctx)
		}
		return block(ctx)
	}, is(resilient.ErrNoProgress), chaos.Spares(6))
	if last != 3 {
		t.Errorf("the last epoch was %d, want 3", last)
	}
}

func TestRanksWithOtherSettingsAreRefused(t *testing.T) {
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		p := &program{steps: 1, accept: only(ft.ErrInvalid, "no Dir, and rank 1 has")}
		if job.World().Rank() == 1 {
			p.Dir = t.TempDir()
		}
		return p.main(ctx, job)
	})
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		p := &program{Config: resilient.Config{MaxEpochs: job.World().Rank()}, steps: 1, accept: only(ft.ErrInvalid, "MaxEpochs 1")}
		return p.main(ctx, job)
	})
}

// After a failure such a body is called again too.
func TestABodyThatSwallowsARegroupingHasNotFinished(t *testing.T) {
	const steps = 3
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		retire, step := make(chan struct{}), 0
		if job.World().Rank() == 1 {
			close(retire)
		}
		_, err := resilient.Run(ctx, job.World(), resilient.Config{Retire: retire}, func(ctx context.Context, e *resilient.Epoch) (err error) {
			for step, _, err = e.Load(ctx); step < steps && err == nil; {
				step++
				err = e.Save(ctx, step)
			}
			return nil
		})
		if job.World().Rank() == 1 && errors.Is(err, resilient.ErrRetired) {
			return job.Leave(ctx)
		} else if err == nil && step != steps {
			return fmt.Errorf("Run has succeeded at step %d of %d", step, steps)
		}
		return err
	})
}
