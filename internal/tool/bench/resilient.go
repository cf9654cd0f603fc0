package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

const (
	smallStateCells = 1024
	// spareHeadStart lets the spare reach its wait, which no rank can see without admitting it.
	spareHeadStart = 500 * time.Millisecond
)

var replaceBenchmark = Benchmark{
	Name: "replace", Summary: "from one SIGKILL to computing again, with a spare and a checkpoint", Ranks: 8, Spares: 1,
	title: "Replacement Time", columns: []string{"Ranks", "Replacement (us)"},
	small: repeats{100, 1}, measure: measureReplace,
}

// InOneJob returns those of the selected benchmarks that can run one after another in a job that
// already exists. One that admits a spare cannot share a job, since the spare would start from the first.
func InOneJob(selected []Benchmark, named bool) ([]Benchmark, error) {
	needsSpares := func(b Benchmark) bool { return b.Spares > 0 }
	i := slices.IndexFunc(selected, needsSpares)
	switch {
	case i < 0 || len(selected) == 1:
		return selected, nil
	case named:
		return nil, fmt.Errorf("%s needs a job to itself", selected[i].Name)
	}
	return slices.DeleteFunc(selected, needsSpares), nil
}

// measureReplace times one death under resilient.Run, from rank 0's request for it. The clock stops when
// the spare has joined, every rank has loaded its state, and an allreduce has completed.
func measureReplace(ctx context.Context, t trial) ([]float64, error) {
	var start time.Time
	var elapsed time.Duration
	last, err := resilient.Run(ctx, t.comm, resilient.Config{MinRanks: t.comm.Size()}, func(ctx context.Context, e *resilient.Epoch) error {
		c := e.Comm()
		state, want := make([]int, smallStateCells), slices.Repeat([]int{c.Rank() + 1}, smallStateCells)
		piece := resilient.Piece{Name: "state", Offset: c.Rank() * len(state), Data: ft.Slice(state)}
		_, saved, err := e.Load(ctx, piece)
		if err != nil {
			return err
		}
		if !saved {
			copy(state, want)
			if err := e.Save(ctx, 1, piece); err != nil {
				return err
			}
			return workUntilDeath(ctx, c, t.warmup, &start)
		}
		_, err = countRanks(ctx, c)
		if elapsed = time.Since(start); !slices.Equal(state, want) {
			return errors.New("the state came back changed")
		}
		return err
	})
	if errors.Is(err, resilient.ErrTooFewRanks) {
		return nil, fmt.Errorf("the job needs a spare: %w", err)
	} else if err != nil {
		return nil, err
	}
	return []float64{microseconds(elapsed)}, last.Free()
}

// workUntilDeath sets start at rank 0, and returns the error that the last rank's death causes.
func workUntilDeath(ctx context.Context, c *ft.Comm, warmup int, start *time.Time) error {
	time.Sleep(spareHeadStart)
	// The first of these shows that every rank has finished saving.
	for range 1 + warmup {
		if _, err := countRanks(ctx, c); err != nil {
			return err
		}
	}
	switch victim := c.Size() - 1; c.Rank() {
	case victim:
		return dieOnRequest(ctx, c)
	case 0:
		*start = time.Now()
		if err := c.Send(ctx, ft.Buffer{}, victim, killTag); err != nil {
			return err
		}
	}
	if _, err := countRanks(ctx, c); err != nil {
		return err
	}
	return errors.New("an allreduce succeeded without the killed rank")
}
