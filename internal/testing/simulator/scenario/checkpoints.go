package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// errExplained ends a program for a reason that its configuration and the faults allow.
var errExplained = errors.New("as it may")

// checkpointPlan is the part of a plan that only the program "checkpoints" has.
type checkpointPlan struct {
	Config    resilient.Config
	State     state
	LastStep  int
	Pace      time.Duration // how long a step takes; with none, Saves race with the flusher
	Sluggards float64       // see sched.World
	Maps      bool
	Domains   int // among which the hosts are dealt out, if set
	Waves     int // of retirement
}

func (p *plan) drawCheckpoints() {
	p.checkpointPlan = checkpointPlan{
		Config: resilient.Config{
			Copies: sched.Pick(1, 2, 2, 2, 3), Parity: sched.Pick(0, 0, 1, 1, 2), MinRanks: sched.Pick(0, 0, 0, 2), MaxEpochs: sched.Pick(0, 0, 0, 1, 2, 2),
			Dir: sched.Pick("", storeLocation, storeLocation), FlushEvery: sched.Pick(0, 0, 0, 50*time.Millisecond, time.Hour),
		},
		State: drawState(), LastStep: 2 + sched.N(5), Pace: sched.Pick(0, 0, time.Microsecond, 10*time.Millisecond, 300*time.Millisecond),
		Sluggards: sched.Pick(0, 0.15), Maps: sched.OneIn(6), Domains: sched.Pick(0, 0, 2, 3, 4), Waves: sched.Pick(0, 0, 1, 2),
	}
	if p.Config.Parity > 0 && !sched.OneIn(4) {
		p.Ranks = max(p.Ranks, p.Config.Parity+2) // fewer would keep copies
	}
	p.Config.MaxRanks = sched.Pick(0, p.Ranks, p.Ranks+1, p.Ranks+2)
}

// epoch is one call of the body.
type epoch struct {
	*rank
	*resilient.Epoch
	record *epochRecord
	// dice give the same numbers at every rank.
	dice *rand.Rand
}

func (k *rank) resilientProgram() error {
	cfg := k.Config
	cfg.Retire = k.retire
	k.mountStore()
	k.doing = "Run"
	c, err := resilient.Run(k.ctx, k.job.World(), cfg, func(ctx context.Context, e *resilient.Epoch) error {
		defer func() {
			k.doing = "Run"
			k.startLateSpare()
		}()
		t := &epoch{rank: k, Epoch: e, record: k.enter(e), dice: rand.New(rand.NewPCG(k.seed, uint64(e.Number())))}
		stored := k.store.newestStep() > 0
		err := t.work(ctx)
		if errors.Is(err, resilient.ErrDataLost) {
			t.judgeLoss(stored, err)
		}
		return err
	})
	if k.store != nil && err == nil && !k.store.refused {
		k.store.promise(k.LastStep, "Run has finished")
	}
	if err != nil {
		if k.explains(err) {
			err = fmt.Errorf("%w, %w", err, errExplained)
		}
		return err
	}
	k.decide("the last communicator", nameOf(c), membersOf(c))
	return k.job.World().Free()
}

func (t *epoch) work(ctx context.Context) error {
	step, err := t.begin(ctx)
	for ; step < t.LastStep && err == nil; step++ {
		if t.dice.IntN(6) == 0 {
			err = t.flush(ctx, step)
		}
		if t.Maps && err == nil {
			err = t.squares(ctx, t.Comm())
		}
		if err == nil {
			err = t.advance(ctx, step+1, step)
		}
	}
	if t.store != nil && t.Comm().Rank() == 0 {
		t.store.refused = false // Run has to try once more
	}
	return err
}

// begin mostly loads. It may flush first, or else save the step that some rank still knows, as a program can whose
// ranks all have the whole state.
func (t *epoch) begin(ctx context.Context) (step int, err error) {
	promised, flushed := t.store.promisedStep(), false
	switch t.dice.IntN(6) {
	case 0:
		if err := t.Comm().Allreduce(ctx, ft.Value(&t.step), ft.Value(&step), ft.Max); err != nil {
			return 0, err
		}
		if step > 0 {
			return step, t.advance(ctx, step, 0)
		}
	case 1:
		t.doing = "Flush"
		if err = t.Flush(ctx); err != nil && !t.store.caused(err) {
			return 0, err
		}
		flushed = err == nil
	}
	if step, err = t.load(ctx); err != nil {
		return 0, err
	}
	if t.judgeLoad(step, promised); flushed {
		t.store.promise(step, "Flush has returned")
	}
	t.step = step
	return step, nil
}

// advance does the work of a step, and saves it. held is the step of the checkpoint, if that is known.
func (t *epoch) advance(ctx context.Context, step, held int) error {
	if t.Pace > 0 {
		dawdle()
		time.Sleep(sched.N(t.Pace))
	}
	t.mayRetireSome(t.Comm().Size())
	retiring := t.retiring
	t.step, t.record.attempted = step, max(t.record.attempted, step)
	if err := t.save(ctx, step, held); err != nil {
		return err
	}
	if retiring {
		sched.Fail("lie: %v goes on after a Save, though it was to retire", t.rank)
	}
	if t.record.confirm(step); held > 0 {
		t.record.advanced = append(t.record.advanced, t.rank)
	}
	return nil
}

// flush goes on after a failure of the store.
func (t *epoch) flush(ctx context.Context, step int) error {
	t.doing = "Flush"
	err := t.Flush(ctx)
	if err == nil {
		t.store.promise(step, "Flush has returned")
	} else if t.store.caused(err) {
		return nil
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
