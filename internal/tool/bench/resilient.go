package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/host/sys"
)

const (
	smallStateCells = 1024
	// spareHeadStart lets the spare reach its wait, which no rank can see without admitting it.
	spareHeadStart = 500 * time.Millisecond
)

var saveBenchmark = Benchmark{
	Name: "save", Summary: "a checkpoint with two copies, beside a copy and a send of the same bytes", Ranks: 2,
	title: "Checkpoint", columns: []string{"Size", "Memory/Size", "Save (us)", "Copy+Send (us)", "Ratio"},
	sizes: SizeRange{64 << 20, 64 << 20}, elementBytes: 1,
	small: repeats{10, 100}, large: repeats{8, 21}, measure: measureSave,
}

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

func measureSave(ctx context.Context, t trial) (values []float64, err error) {
	b, err := newBuffers[byte](t, t.bytes)
	if err != nil {
		return nil, err
	}
	last, err := resilient.Run(ctx, t.comm, resilient.Config{MinRanks: t.comm.Size()}, func(ctx context.Context, e *resilient.Epoch) (err error) {
		values, err = timeSaves(ctx, e, b, t.repeats)
		return err
	})
	if err == nil {
		err = last.Free()
	}
	return values, errors.Join(err, b.free())
}

// timeSaves takes turns between a Save and the least that two copies need, so that both meet the same
// machine. The memory is what the Saves add to the resident size, at the rank where that is most.
func timeSaves(ctx context.Context, e *resilient.Epoch, b *buffers[byte], r repeats) ([]float64, error) {
	c, kept := e.Comm(), make([]byte, len(b.send))
	piece := func(data []byte) resilient.Piece {
		return resilient.Piece{Name: "state", Offset: c.Rank() * len(data), Data: ft.Slice(data)}
	}
	save := func() error { return e.Save(ctx, 1, piece(b.send)) }
	copyAndSend := func() error {
		copy(kept, b.send)
		_, err := c.Sendrecv(ctx, ft.Slice(kept), (c.Rank()+1)%c.Size(), 0, ft.Slice(b.recv), (c.Rank()+c.Size()-1)%c.Size(), 0)
		return err
	}
	if err := copyAndSend(); err != nil {
		return nil, err
	}
	before, err := residentBytes()
	if err != nil {
		return nil, err
	}

	var times [2][]time.Duration
	for i := range r.warmup + r.timed {
		for which, work := range []func() error{save, copyAndSend} {
			took, err := timeAtAllRanks(ctx, c, work)
			if err != nil {
				return nil, err
			}
			if i >= r.warmup {
				times[which] = append(times[which], took)
			}
		}
	}

	after, err := residentBytes()
	if err != nil {
		return nil, err
	}
	runtime.KeepAlive(kept)
	memory := float64(after-before) / float64(max(len(b.send), 1))
	if err := c.Allreduce(ctx, ft.Value(&memory), ft.Value(&memory), ft.Max); err != nil {
		return nil, err
	}
	clear(b.recv)
	if _, _, err := e.Load(ctx, piece(b.recv)); err != nil {
		return nil, err
	}
	saving, plain := microseconds(medianTime(times[0])), microseconds(medianTime(times[1]))
	return []float64{memory, saving, plain, saving / plain}, b.verify(1)
}

// medianTime stands in for the usual mean, since a virtual machine can stall one copy for as long as ten.
func medianTime(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func timeAtAllRanks(ctx context.Context, c *ft.Comm, work func() error) (time.Duration, error) {
	if err := c.Barrier(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return 0, err
	}
	err := c.Barrier(ctx)
	return time.Since(start), err
}

// residentBytes counts mapped memory as well as the heap, and no garbage.
func residentBytes() (int, error) {
	debug.FreeOSMemory()
	return sys.ResidentBytes()
}
