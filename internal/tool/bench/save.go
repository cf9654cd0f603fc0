package bench

import (
	"context"
	"errors"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/grid"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/host/sys"
)

var saveBenchmark = Benchmark{
	Name: "save", Summary: "a checkpoint with two copies, beside a copy and a send of the same bytes", Ranks: 2,
	title: "Checkpoint", columns: []string{"Size", "Memory/Size", "Save (us)", "Copy+Send (us)", "Ratio"},
	sizes: SizeRange{64 << 20, 64 << 20}, elementBytes: 1,
	small: repeats{10, 100}, large: repeats{8, 21}, measure: measureSave,
}

var blockBenchmark = Benchmark{
	Name: "block", Summary: "a checkpoint of a 3-D block inside its halo, beside one of a flat piece", Ranks: 8,
	title: "Checkpoint of a Block", columns: []string{"Size", "Other Bytes", "Block (us)", "Flat (us)", "Ratio"},
	sizes: SizeRange{16 << 20, 16 << 20}, elementBytes: 8,
	small: repeats{10, 100}, large: repeats{4, 21}, measure: measureBlock,
}

var parityBenchmark = Benchmark{
	Name: "parity", Summary: "a checkpoint with a parity of 2, beside one with three copies", Ranks: 8,
	title: "Checkpoint with Parity", columns: []string{"Size", "Memory/Size", "Copies' Memory/Size", "Parity (us)", "Copies (us)"},
	sizes: SizeRange{32 << 20, 32 << 20}, elementBytes: 1,
	small: repeats{10, 100}, large: repeats{3, 11}, measure: measureParity,
}

// inRun calls body once, since a failure ends the Run.
func inRun(ctx context.Context, c *ft.Comm, cfg resilient.Config, body func(context.Context, *resilient.Epoch) error) error {
	cfg.MinRanks, cfg.MaxEpochs = c.Size(), 1
	last, err := resilient.Run(ctx, c, cfg, body)
	if err != nil {
		return err
	}
	return last.Free()
}

// inTwoRuns has two checkpoints at once, so that their Saves can take turns.
func inTwoRuns(ctx context.Context, c *ft.Comm, first, second resilient.Config, body func(_ context.Context, first, second *resilient.Epoch) error) error {
	return inRun(ctx, c, first, func(ctx context.Context, outer *resilient.Epoch) error {
		return inRun(ctx, outer.Comm(), second, func(ctx context.Context, inner *resilient.Epoch) error { return body(ctx, outer, inner) })
	})
}

func flatPiece[T element](c *ft.Comm, data []T) resilient.Piece {
	return resilient.Piece{Name: "state", Offset: c.Rank() * len(data), Data: ft.Slice(data)}
}

func saveOf(ctx context.Context, e *resilient.Epoch, p resilient.Piece) func() error {
	return func() error { return e.Save(ctx, 1, p) }
}

// loadBack keeps a Save that loses data from passing for a fast one.
func loadBack[T element](ctx context.Context, e *resilient.Epoch, b *buffers[T]) error {
	clear(b.recv)
	if _, _, err := e.Load(ctx, flatPiece(e.Comm(), b.recv)); err != nil {
		return err
	}
	return b.verify(1)
}

// measureSave takes turns between a Save and the least that two copies need.
func measureSave(ctx context.Context, t trial) (values []float64, err error) {
	b, err := newBuffers[byte](t, t.bytes)
	if err != nil {
		return nil, err
	}
	err = inRun(ctx, t.comm, resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
		c, kept := e.Comm(), make([]byte, len(b.send))
		copyAndSend := func() error {
			copy(kept, b.send)
			_, err := c.Sendrecv(ctx, ft.Slice(kept), (c.Rank()+1)%c.Size(), 0, ft.Slice(b.recv), (c.Rank()+c.Size()-1)%c.Size(), 0)
			return err
		}
		if err := copyAndSend(); err != nil {
			return err
		}
		var times []float64
		memory, err := memoryAdded(ctx, c, t.bytes, func() (err error) {
			times, err = takeTurns(ctx, c, t.repeats, saveOf(ctx, e, flatPiece(c, b.send)), copyAndSend)
			return err
		})
		if runtime.KeepAlive(kept); err != nil {
			return err
		}
		values = []float64{memory, times[0], times[1], times[0] / times[1]}
		return loadBack(ctx, e, b)
	})
	return values, errors.Join(err, b.free())
}

// measureBlock gives each rank a cube of up to the size. The other bytes are what a Save sends besides its copy.
func measureBlock(ctx context.Context, t trial) (values []float64, err error) {
	side := max(1, int(math.Cbrt(float64(t.bytes/8)+0.5)))
	b, err := newBuffers[float64](t, side*side*side)
	if err != nil {
		return nil, err
	}
	block, err := cubeOf(ctx, t.comm, side)
	if err != nil {
		return nil, errors.Join(err, b.free())
	}
	err = inTwoRuns(ctx, t.comm, resilient.Config{}, resilient.Config{}, func(ctx context.Context, blocks, flat *resilient.Epoch) error {
		c := flat.Comm()
		times, err := takeTurns(ctx, c, t.repeats, saveOf(ctx, blocks, block), saveOf(ctx, flat, flatPiece(c, b.send)))
		if err != nil {
			return err
		}
		before := bytesSent(t.job)
		if err := blocks.Save(ctx, 1, block); err != nil {
			return err
		}
		values = []float64{bytesSent(t.job) - before - float64(8*len(b.send)), times[0], times[1], times[0] / times[1]}
		return errors.Join(loadBack(ctx, blocks, b), loadBack(ctx, flat, b))
	})
	return values, errors.Join(err, b.free())
}

// cubeOf gives each rank a cube of ones, inside a halo of zeros.
func cubeOf(ctx context.Context, c *ft.Comm, side int) (resilient.Piece, error) {
	layout, err := grid.New(ctx, c, grid.Config{Shape: []int{c.Size(), c.Size(), c.Size()}})
	if err != nil {
		return resilient.Piece{}, err
	}
	shape, start := layout.Dims(), layout.Coords(c.Rank())
	for d := range shape {
		shape[d], start[d] = shape[d]*side, start[d]*side
	}
	size, padded := []int{side, side, side}, side+2
	cells := make([]float64, padded*padded*padded)
	for i := range side * side * side {
		cells[((i/side/side+1)*padded+i/side%side+1)*padded+i%side+1] = 1
	}
	return resilient.Block("state", shape, start, size, ft.Subarray(cells, []int{padded, padded, padded}, []int{1, 1, 1}, size)), layout.Free()
}

func bytesSent(job *ft.Job) (total float64) {
	for m := range job.Metrics() {
		if m.Name == "muster_message_bytes_total" && m.Labels["direction"] == "sent" {
			total += m.Value
		}
	}
	return total
}

func measureParity(ctx context.Context, t trial) (values []float64, err error) {
	b, err := newBuffers[byte](t, t.bytes)
	if err != nil {
		return nil, err
	}
	err = inTwoRuns(ctx, t.comm, resilient.Config{Parity: 2}, resilient.Config{Copies: 3}, func(ctx context.Context, coded, copied *resilient.Epoch) error {
		c := copied.Comm()
		saves := []func() error{saveOf(ctx, coded, flatPiece(c, b.send)), saveOf(ctx, copied, flatPiece(c, b.send))}
		for _, save := range saves {
			memory, err := memoryAdded(ctx, c, t.bytes, func() error { return errors.Join(save(), save(), save()) })
			if err != nil {
				return err
			}
			values = append(values, memory)
		}
		times, err := takeTurns(ctx, c, t.repeats, saves...)
		values = append(values, times...)
		return errors.Join(err, loadBack(ctx, coded, b), loadBack(ctx, copied, b))
	})
	return values, errors.Join(err, b.free())
}

// takeTurns times each work at all ranks, so that all meet the same machine. It gives microseconds.
func takeTurns(ctx context.Context, c *ft.Comm, r repeats, works ...func() error) ([]float64, error) {
	times := make([][]time.Duration, len(works))
	for i := range r.warmup + r.timed {
		for which, work := range works {
			took, err := timeAtAllRanks(ctx, c, work)
			if err != nil {
				return nil, err
			}
			if i >= r.warmup {
				times[which] = append(times[which], took)
			}
		}
	}
	var medians []float64
	for _, each := range times {
		medians = append(medians, microseconds(medianTime(each)))
	}
	return medians, nil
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

// memoryAdded gives what some work adds to the resident size, over so many bytes, at the rank where that is most.
func memoryAdded(ctx context.Context, c *ft.Comm, bytes int, work func() error) (float64, error) {
	before, err := residentBytes()
	if err == nil {
		err = work()
	}
	if err != nil {
		return 0, err
	}
	after, err := residentBytes()
	if err != nil {
		return 0, err
	}
	memory := float64(after-before) / float64(max(bytes, 1))
	err = c.Allreduce(ctx, ft.Value(&memory), ft.Value(&memory), ft.Max)
	return memory, err
}

// residentBytes counts mapped memory as well as the heap, and no garbage.
func residentBytes() (int, error) {
	debug.FreeOSMemory()
	return sys.ResidentBytes()
}
