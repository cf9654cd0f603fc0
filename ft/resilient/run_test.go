package resilient_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var doubleDeaths = flag.Int("double-deaths", 100, "runs with a second death during recovery")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const cells, steps = 23, 2

// band returns the cells of a rank.
func band(c *ft.Comm) (first, end int) {
	return c.Rank() * cells / c.Size(), (c.Rank() + 1) * cells / c.Size()
}

// stepper adds each cell's index to it, step by step, and checks all that it loads.
func stepper(ctx context.Context, e *resilient.Epoch) error {
	first, end := band(e.Comm())
	own := make([]int, end-first)
	piece := resilient.Piece{Name: "cells", Offset: first, Data: ft.Slice(own)}
	step, _, err := e.Load(ctx, piece)
	for ; err == nil; step++ {
		for i := range own {
			if own[i] != step*(first+i) {
				return fmt.Errorf("cell %d is %d at step %d", first+i, own[i], step)
			}
			own[i] += first + i
		}
		if step == steps {
			return nil
		}
		err = e.Save(ctx, step+1, piece)
	}
	return err
}

// solver also checks that the result has at least so many ranks.
func solver(cfg resilient.Config, ranks int) func(context.Context, *ft.Job) error {
	return func(ctx context.Context, job *ft.Job) error {
		c, err := resilient.Run(ctx, job.World(), cfg, stepper)
		if err == nil && (c.Size() < ranks || c.Revoked()) {
			err = fmt.Errorf("the result has %d ranks, and revoked is %v", c.Size(), c.Revoked())
		}
		return err
	}
}

func TestEveryKillPoint(t *testing.T) {
	t.Run("shrinking", func(t *testing.T) { t.Log(chaos.Explore(t, 3, solver(resilient.Config{}, 2)), "runs") })
	t.Run("with a spare", func(t *testing.T) {
		t.Log(chaos.Explore(t, 3, solver(resilient.Config{}, 3), chaos.Spares(1)), "runs")
	})
	// Rank 1 dies in the second Save, so that the explored death falls before, during and after a recovery.
	t.Run("with spares among the victims", func(t *testing.T) {
		t.Log(chaos.Explore(t, 3, solver(resilient.Config{Copies: 3}, 3), chaos.Spares(2), chaos.Kill(1, 22)), "runs")
	})
}

func TestASecondDeathDuringRecovery(t *testing.T) {
	const ranks = 5
	random := rand.New(rand.NewPCG(ranktest.Seed, 0))
	both := 0
	for i := range *doubleDeaths {
		spares, victims, first := random.IntN(3), random.Perm(ranks), random.IntN(50)
		second, after := victims[1], first+random.IntN(30)
		if spares > 0 && random.IntN(3) == 0 {
			second, after = ranks, random.IntN(20)
		}
		// In a subtest, a run that passes keeps its remarks out of another's failure.
		t.Run(fmt.Sprintf("%d with %d spares", i, spares), func(t *testing.T) {
			chaos.Run(t, ranks, solver(resilient.Config{Copies: 3}, ranks-2+spares),
				chaos.Spares(spares), chaos.Kill(victims[0], first), chaos.Kill(second, after),
				chaos.After(func(killed []int) error { both += len(killed) / 2; return nil }))
		})
	}
	if t.Failed() || both < *doubleDeaths/4 {
		t.Errorf("both deaths landed in %d runs; replay with MUSTER_TEST_SEED=%d", both, ranktest.Seed)
	}
}

// each runs body under Run on every rank, and has check judge the error.
func each(t *testing.T, n int, cfg resilient.Config, body func(context.Context, *ft.Job, *resilient.Epoch) error,
	check func(error) bool, opts ...chaos.Option,
) {
	t.Helper()
	chaos.Run(t, n, func(ctx context.Context, job *ft.Job) error {
		_, err := resilient.Run(ctx, job.World(), cfg, func(ctx context.Context, e *resilient.Epoch) error { return body(ctx, job, e) })
		if job.Context().Err() == nil && !check(err) {
			return fmt.Errorf("Run gave %w", err)
		}
		return nil
	}, opts...)
}

func is(class error) func(error) bool { return func(err error) bool { return errors.Is(err, class) } }

func says(text string) func(error) bool {
	return func(err error) bool { return err != nil && strings.Contains(err.Error(), text) }
}

func block(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAnErrorEndsRunEverywhere(t *testing.T) {
	own := errors.New("disk full")
	each(t, 4, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		switch e.Comm().Rank() {
		case 0:
			return nil
		case 1:
			return e.Comm().Barrier(ctx)
		case 2:
			return own
		}
		return block(ctx)
	}, func(err error) bool {
		return errors.Is(err, own) || says("rank 2: disk full")(err) && !ft.Recoverable(err)
	})
}

func TestARevokeWithNoFailureEndsRun(t *testing.T) {
	each(t, 3, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		if e.Comm().Rank() == 1 {
			return e.Comm().Revoke()
		}
		return e.Save(ctx, 0)
	}, func(err error) bool { return errors.Is(err, ft.ErrRevoked) && says("no rank has failed")(err) })
}

func TestOneRanksContextEndsRunEverywhere(t *testing.T) {
	for name, body := range map[string]func(context.Context) error{"in the body": block, "after it": func(context.Context) error { return nil }} {
		t.Run(name, func(t *testing.T) {
			chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				_, err := resilient.Run(ctx, job.World(), resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
					if e.Comm().Rank() == 1 {
						cancel()
						return body(ctx)
					}
					return block(ctx)
				})
				if !says("rank 1")(err) && !errors.Is(err, context.Canceled) {
					return fmt.Errorf("Run gave %w", err)
				}
				return nil
			})
		})
	}
}

func TestTooFewRanks(t *testing.T) {
	each(t, 3, resilient.Config{MinRanks: 3}, func(ctx context.Context, _ *ft.Job, _ *resilient.Epoch) error { return block(ctx) },
		is(resilient.ErrTooFewRanks), chaos.Kill(2, 1))
}

func TestBadArgumentsOfRun(t *testing.T) {
	each(t, 2, resilient.Config{Copies: -1}, func(context.Context, *ft.Job, *resilient.Epoch) error { return nil }, is(ft.ErrInvalid))
	if _, err := resilient.Run(t.Context(), nil, resilient.Config{}, stepper); !errors.Is(err, ft.ErrInvalid) {
		t.Errorf("a nil communicator gave %v", err)
	}
}

func TestAFailureEndsTheEpochAndAllThatWasDerived(t *testing.T) {
	chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
		var part *ft.Comm
		var window *ft.Window
		var cause error
		var numbers []int
		_, err := resilient.Run(ctx, job.World(), resilient.Config{}, func(epoch context.Context, e *resilient.Epoch) (err error) {
			if numbers = append(numbers, e.Number()); e.Number() > 0 {
				return nil
			}
			if part, err = e.Comm().Split(ctx, e.Comm().Rank()/2, 0); err != nil {
				return err
			}
			if window, err = part.NewWindow(ctx, ft.Slice(make([]int, 1))); err != nil {
				return err
			}
			if _, _ = e.Comm().Agree(ctx, 0); e.Comm().Rank() == 2 {
				return job.Leave(ctx)
			}
			// The dead rank is no member of part, and this context is not the epoch's.
			_, err = part.Recv(ctx, ft.Buffer{}, 1-part.Rank(), 0)
			cause = context.Cause(epoch)
			return err
		})
		failure, _ := errors.AsType[*ft.Error](cause)
		switch {
		case job.World().Rank() == 2:
			return nil
		case err != nil || failure == nil || !slices.Equal(failure.Failed, []int{2}) || !slices.Equal(numbers, []int{0, 1}):
			return fmt.Errorf("error %w, cause %w, epochs %v", err, cause, numbers)
		case part.Free() == nil || !errors.Is(window.Free(ctx), ft.ErrInvalid):
			return errors.New("what was derived has not been freed")
		}
		return nil
	})
}

// leaveAfterSave has some ranks go, all at once, when every rank has saved.
func leaveAfterSave(victims ...int) func(context.Context, *ft.Job, *resilient.Epoch) error {
	return func(ctx context.Context, job *ft.Job, e *resilient.Epoch) error {
		if e.Number() > 0 {
			if step, ok, err := e.Load(ctx); err != nil || !ok || step != steps {
				return errors.Join(err, fmt.Errorf("loaded step %d", step))
			}
		}
		if err := stepper(ctx, e); err != nil || e.Number() > 0 {
			return err
		}
		if _, _ = e.Comm().Agree(context.WithoutCancel(ctx), 0); slices.Contains(victims, e.Comm().Rank()) {
			return job.Leave(ctx)
		}
		return block(ctx)
	}
}

func TestEveryHolderDies(t *testing.T) {
	for spares := range 3 {
		each(t, 4, resilient.Config{}, leaveAfterSave(1, 3), is(resilient.ErrDataLost), chaos.Spares(spares))
	}
}

func TestAWholeHostDies(t *testing.T) {
	for _, hosts := range [][]int{{0, 0, 0, 1, 1, 1}, {0, 1, 2, 0, 1, 2}, {0, 0, 0, 0, 0, 1}} {
		var victims []int
		for rank, host := range hosts {
			if host == 0 {
				victims = append(victims, rank)
			}
		}
		each(t, 6, resilient.Config{}, leaveAfterSave(victims...), is(nil), chaos.OnHosts(hosts...))
	}
}

// With two copies and no new Save, the checkpoint outlives every death only if Load restores the copies.
func TestLoadRestoresTheCopies(t *testing.T) {
	for _, spares := range []int{0, 5} {
		var deaths atomic.Int32
		each(t, 6, resilient.Config{}, func(ctx context.Context, job *ft.Job, e *resilient.Epoch) error {
			if lost := e.Lost(); len(lost) != min(1, e.Number()) || e.Number() == 2 && lost[0] != 4-min(1, spares) {
				return fmt.Errorf("epoch %d has lost %v", e.Number(), lost)
			}
			if err := stepper(ctx, e); err != nil || e.Number() == 5 {
				return err
			}
			if _, _ = e.Comm().Agree(context.WithoutCancel(ctx), 0); e.Comm().Rank() == e.Number()*3%e.Comm().Size() {
				deaths.Add(1)
				return job.Leave(ctx)
			}
			return block(ctx)
		}, is(nil), chaos.Spares(spares))
		if deaths.Load() != 5 {
			t.Errorf("%d ranks died", deaths.Load())
		}
	}
}

func TestLoadTakesAnyRangeAndRefusesTheRest(t *testing.T) {
	each(t, 3, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		rank := e.Comm().Rank()
		piece := func(name string, offset int, data ft.Buffer) resilient.Piece {
			return resilient.Piece{Name: name, Offset: offset, Data: data}
		}
		if _, ok, err := e.Len(ctx, "a"); ok || err != nil {
			return fmt.Errorf("before a Save: %v, %w", ok, err)
		}
		// The ranks' ranges overlap, and leave a gap from 10 to 20.
		own := []int{3 * rank, -1, 3*rank + 1, -1, 3*rank + 2, -1, 3*rank + 3}
		err := e.Save(ctx, -7, piece("a", 3*rank, ft.Strided(own, 4, 1, 2)), piece("a", 20, ft.Slice([]int{20})), piece("none", 0, ft.Buffer{}))
		if err != nil {
			return err
		}
		for _, bad := range []resilient.Piece{
			piece("a", 9, ft.Slice(make([]int, 2))), piece("a", 21, ft.Slice(make([]int, 1))), piece("a", -1, ft.Slice(make([]int, 1))),
			piece("a", 0, ft.Slice(make([]float64, 1))), piece("b", 0, ft.Buffer{}), piece("a", 0, ft.Slice(make([]string, 1))),
		} {
			if _, _, err := e.Load(ctx, slices.Repeat([]resilient.Piece{bad}, rank%2)...); !errors.Is(err, ft.ErrInvalid) {
				return fmt.Errorf("loading %+v gave %w", bad, err)
			}
		}
		mixed := []ft.Buffer{ft.Slice([]int{1}), ft.Slice([]float64{1})}[rank%2]
		for i, err := range []error{e.Save(ctx, rank), e.Save(ctx, 1, piece("a", rank, mixed)), e.Save(ctx, 1, piece("a", 1-rank, ft.Buffer{}))} {
			if !errors.Is(err, ft.ErrInvalid) {
				return fmt.Errorf("bad Save %d gave %w", i, err)
			}
		}
		got := make([]int, 9)
		step, _, err := e.Load(ctx, piece("a", 2+rank, ft.Indexed(got, []int{4, 0}, []int{4, 2})), piece("a", 20, ft.Slice(got[8:])))
		n, _, lenErr := e.Len(ctx, "a")
		_, hasEmpty, _ := e.Len(ctx, "none")
		want := []int{6 + rank, 7 + rank, 0, 0, 2 + rank, 3 + rank, 4 + rank, 5 + rank, 20}
		if err != nil || lenErr != nil || step != -7 || n != 21 || !hasEmpty || !slices.Equal(got, want) {
			return fmt.Errorf("step %d, length %d, %v, %v, %w, %w", step, n, hasEmpty, got, err, lenErr)
		}
		return nil
	}, is(nil), chaos.Patience(time.Minute))
}

// A failure leaves some ranks in an agreement that the others will never enter.
func TestAgreementsEndWithTheirEpoch(t *testing.T) {
	entered := make(chan struct{})
	each(t, 3, resilient.Config{}, func(ctx context.Context, job *ft.Job, e *resilient.Epoch) error {
		switch {
		case e.Number() > 0:
			return nil
		case e.Comm().Rank() == 0:
			shrunk := e.Comm().Ishrink()
			close(entered)
			_, err := shrunk.Wait(ctx)
			return err
		case e.Comm().Rank() == 2:
			<-entered
			return job.Leave(ctx)
		}
		return block(ctx)
	}, is(nil))
}

func TestABodyMayFreeItsCommunicator(t *testing.T) {
	each(t, 3, resilient.Config{}, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
		defer func() { _ = e.Comm().Free() }()
		if e.Comm().Rank() == 1 {
			return errors.New("disk full")
		}
		return e.Comm().Barrier(ctx)
	}, says("rank 1: disk full"))
}

// The rank that goes does not close the job, which would tell the others too.
func TestARankThatQuitsRunStopsTheOtherBodies(t *testing.T) {
	for name, quit := range map[string]func(cancel func()){
		"by its context": func(cancel func()) { cancel() },
		"by a panic":     func(func()) { panic("recovered") },
	} {
		t.Run(name, func(t *testing.T) {
			chaos.Run(t, 3, func(ctx context.Context, job *ft.Job) error {
				var err error
				func() {
					defer func() { _ = recover() }()
					ctx, cancel := context.WithCancel(ctx)
					defer cancel()
					_, err = resilient.Run(ctx, job.World(), resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
						if e.Comm().Rank() != 1 {
							return block(ctx)
						}
						quit(cancel)
						return nil
					})
				}()
				if job.World().Rank() != 1 && !says("rank 1 has given up")(err) {
					return fmt.Errorf("Run gave %w", err)
				}
				return job.World().Barrier(ctx)
			})
		})
	}
}
