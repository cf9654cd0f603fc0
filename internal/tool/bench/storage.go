package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

var storageBenchmark = Benchmark{
	Name: "storage", Summary: "a checkpoint that also goes to TMPDIR, beside one in memory and a plain synced write", Ranks: 2,
	title: "Checkpoint with Storage", columns: []string{"Size", "Pause Ratio", "While Writing", "Write (MB/s)", "Plain (MB/s)", "Ratio"},
	sizes: SizeRange{64 << 20, 64 << 20}, elementBytes: 1,
	small: repeats{3, 21}, large: repeats{3, 21}, measure: measureStorage,
}

// measureStorage gives the pause of a Save with a Dir over that of one without, when the last write is over and when it
// has only begun. A write is all that Flush waits for: the parts, the manifest and the removal of an old version.
func measureStorage(ctx context.Context, t trial) (values []float64, err error) {
	var dir string
	if t.comm.Rank() == 0 {
		if dir, err = os.MkdirTemp("", "muster-bench-"); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	}
	if dir, err = ft.BcastValue(ctx, t.comm, dir, 0); err != nil {
		return nil, err
	}
	b, err := newBuffers[byte](t, t.bytes)
	if err != nil {
		return nil, err
	}
	err = inTwoRuns(ctx, t.comm, resilient.Config{}, resilient.Config{Dir: dir}, func(ctx context.Context, memory, stored *resilient.Epoch) error {
		c := stored.Comm()
		alone, save := saveOf(ctx, memory, flatPiece(c, b.send)), saveOf(ctx, stored, flatPiece(c, b.send))
		flush := func() error { return stored.Flush(ctx) }
		plain := &plainWriter{prefix: filepath.Join(dir, fmt.Sprint("plain-", c.Rank())), data: b.send}
		// Each Save that counts follows another, so that all find the caches alike.
		times, err := takeTurns(ctx, c, t.repeats, alone, alone, save, flush, plain.write, save, save, flush)
		if err != nil {
			return err
		}
		times = times[1:]
		// The write begins within the Save, so whatever that took longer counts too.
		written, writing := float64(c.Size()*t.bytes), times[2]+max(0, times[1]-times[0])
		values = []float64{times[1] / times[0], times[5] / times[0], written / writing, written / times[3], times[3] / writing}
		return loadBack(ctx, stored, b)
	})
	return values, errors.Join(err, b.free())
}

// plainWriter does what a program would do by hand: it writes and syncs a new file, and keeps the one before.
type plainWriter struct {
	prefix string
	data   []byte
	count  int
}

func (w *plainWriter) write() error {
	name := func(count int) string { return fmt.Sprint(w.prefix, "-", count) }
	w.count++
	file, err := os.Create(name(w.count))
	if err != nil {
		return err
	}
	_, err = file.Write(w.data)
	return errors.Join(err, file.Sync(), file.Close(), os.RemoveAll(name(w.count-2)))
}
