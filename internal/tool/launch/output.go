package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// maxLine is the longest line that is kept whole.
	maxLine = 1 << 20
	// maxBacklog is the most that a pipe holds, unless root has enlarged it.
	maxBacklog = 1 << 20
	// promptDelay is how long an unfinished line waits before a terminal or a rank's file gets it anyway.
	promptDelay = 100 * time.Millisecond
)

// relay copies a rank's pipe to a sink, a whole number of lines at a time.
type relay struct {
	source
	pipe     *os.File
	copied   atomic.Int64
	writing  atomic.Bool
	draining atomic.Bool
	done     chan struct{}
}

// startRelay returns the end of the pipe that the rank writes to, which the caller must close.
func startRelay(to *sink, tag string) (*relay, *os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		to.close()
		return nil, nil, err
	}
	r := &relay{source: source{sink: to, tag: tag}, pipe: reader, done: make(chan struct{})}
	go r.run()
	return r, writer, nil
}

// run goes on reading when the sink fails, because no rank should die of that.
func (r *relay) run() {
	defer close(r.done)
	defer r.sink.close()
	defer func() { _ = r.pipe.Close() }()
	chunk := make([]byte, 16<<10)
	var held []byte
	for backlog := maxBacklog; ; {
		var n int
		var err error
		var deadline time.Time
		if len(held) > 0 && (r.sink.terminal || r.sink.owned != nil) {
			deadline = time.Now().Add(promptDelay)
		}
		_ = r.pipe.SetReadDeadline(deadline) // before the look at draining, or it could undo drain's
		if r.draining.Load() {
			n, err = r.readBacklog(chunk[:min(len(chunk), backlog)])
			backlog -= n
		} else {
			n, err = r.pipe.Read(chunk)
		}
		held = append(held, chunk[:n]...)
		ready := 0
		if err != nil || len(held) >= maxLine {
			ready = len(held)
		}
		if newline := bytes.LastIndexByte(chunk[:n], '\n'); newline >= 0 {
			ready = len(held) - n + newline + 1
		}
		timedOut := errors.Is(err, os.ErrDeadlineExceeded)
		if timedOut && r.draining.Load() {
			continue // the rest of the line may be in the pipe
		}
		r.writing.Store(true)
		r.write(held[:ready])
		r.writing.Store(false)
		r.copied.Add(int64(ready))
		if err != nil && !timedOut {
			return
		}
		if ready > 0 {
			held = append(held[:0], held[ready:]...)
		}
	}
}

// readBacklog takes an empty pipe for its end. A deadline would not do: it can pass while there is more to read.
func (r *relay) readBacklog(chunk []byte) (n int, err error) {
	if conn, err := r.pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), chunk) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (r *relay) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// drain has the relay finish with what the pipe holds, even if a process that we could not kill keeps it open.
func (r *relay) drain() {
	r.draining.Store(true)
	_ = r.pipe.SetReadDeadline(time.Now())
}
