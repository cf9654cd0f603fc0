package launch

import (
	"errors"
	"io"
	"os"
	"sync"
	"testing"
	"time"
)

// The rank's output fits in its own pipe and the launcher's, so it exits at once.
func TestASlowReaderIsToldFromAStoppedOne(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, read func(io.Reader)) (int, error) {
		t.Parallel()
		reader, writer, err := os.Pipe()
		must(t, err)
		var reading sync.WaitGroup
		defer reading.Wait()
		defer func() { _, _ = reader.Close(), writer.Close() }()
		reading.Go(func() { read(reader) })
		cfg := shell(1, "head -c 102400 /dev/zero")
		cfg.Stdout, cfg.readerPatience = writer, 3*time.Second
		return Run(t.Context(), cfg)
	}
	t.Run("stopped", func(t *testing.T) {
		if code, err := run(t, func(io.Reader) {}); code != ExitFailed || !errors.Is(err, errNotRead) {
			t.Errorf("got exit code %d and error %v", code, err)
		}
	})
	t.Run("slow", func(t *testing.T) {
		code, err := run(t, func(r io.Reader) {
			for {
				if _, err := io.CopyN(io.Discard, r, 1<<10); err != nil {
					return
				}
				time.Sleep(120 * time.Millisecond)
			}
		})
		if code != 0 || err != nil {
			t.Errorf("got exit code %d and error %v", code, err)
		}
	})
}
