package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxLine is the longest line that is kept whole.
	maxLine = 1 << 20
	// promptDelay is how long an unfinished line waits before a terminal shows it anyway.
	promptDelay = 100 * time.Millisecond
	// lastWordsDelay is how long a pipe must be quiet, after the job, to count as drained.
	lastWordsDelay = 200 * time.Millisecond
)

// sink is one of the launcher's output streams, shared by many sources.
type sink struct {
	mu       *sync.Mutex // one for both streams, which may be the same pipe or buffer
	writer   io.Writer
	terminal bool
	midLine  *source // whose line is unfinished, if anyone's
}

func newSinks(stdout, stderr io.Writer) (out, errs *sink) {
	mu := new(sync.Mutex)
	out = newSink(mu, stdout)
	if sameFile(stdout, stderr) {
		return out, out
	}
	return out, newSink(mu, stderr)
}

func newSink(mu *sync.Mutex, w io.Writer) *sink {
	s := &sink{mu: mu, writer: w}
	if w == nil {
		s.writer = io.Discard
	} else if file, ok := w.(*os.File); ok {
		s.terminal, _ = isTerminal(file)
	}
	return s
}

func sameFile(a, b io.Writer) bool {
	describe := func(w io.Writer) (info os.FileInfo) {
		if file, ok := w.(*os.File); ok {
			info, _ = file.Stat()
		}
		return info
	}
	return os.SameFile(describe(a), describe(b))
}

// source is one writer to a sink. Its lines never run into another's.
type source struct {
	sink *sink
	tag  string
}

func (s *source) write(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	continuing := s.sink.midLine == s
	if interrupting := s.sink.midLine != nil && !continuing; interrupting || s.tag != "" {
		var framed []byte
		if interrupting {
			framed = append(framed, '\n')
		}
		for line := range bytes.Lines(text) {
			if !continuing {
				framed = append(framed, s.tag...)
			}
			framed, continuing = append(framed, line...), false
		}
		text = framed
	}
	s.sink.midLine = nil
	if text[len(text)-1] != '\n' {
		s.sink.midLine = s
	}
	_, err := s.sink.writer.Write(text)
	return err
}

// relay copies a rank's pipe to a sink, a whole number of lines at a time.
type relay struct {
	source
	pipe     *os.File
	draining atomic.Bool
	done     chan struct{}
}

// startRelay returns the end of the pipe that the rank writes to, which the caller must close.
func startRelay(to *sink, tag string) (*relay, *os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	r := &relay{source: source{sink: to, tag: tag}, pipe: reader, done: make(chan struct{})}
	go r.run()
	return r, writer, nil
}

// run closes the pipe if the sink fails, so that the rank finds out as it would without us.
func (r *relay) run() {
	defer close(r.done)
	defer func() { _ = r.pipe.Close() }()
	chunk := make([]byte, 16<<10)
	var held []byte
	for {
		_ = r.pipe.SetReadDeadline(time.Time{})
		draining := r.draining.Load()
		if draining {
			_ = r.pipe.SetReadDeadline(time.Now().Add(lastWordsDelay))
		} else if len(held) > 0 && r.sink.terminal {
			_ = r.pipe.SetReadDeadline(time.Now().Add(promptDelay))
		}
		n, err := r.pipe.Read(chunk)
		held = append(held, chunk[:n]...)
		ready := 0
		if err != nil || len(held) >= maxLine {
			ready = len(held)
		}
		if newline := bytes.LastIndexByte(chunk[:n], '\n'); newline >= 0 {
			ready = len(held) - n + newline + 1
		}
		if r.write(held[:ready]) != nil || err != nil && (draining || !errors.Is(err, os.ErrDeadlineExceeded)) {
			return
		}
		if ready > 0 {
			held = append(held[:0], held[ready:]...)
		}
	}
}

// await gives the pipe's writers until the deadline to finish.
func (r *relay) await(deadline time.Time) {
	select {
	case <-r.done:
	case <-time.After(time.Until(deadline)):
	}
}

func (r *relay) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// drain copies what is left and returns, even if a process that we could not kill holds the pipe open.
func (r *relay) drain() {
	r.draining.Store(true)
	_ = r.pipe.SetReadDeadline(time.Now().Add(lastWordsDelay))
	<-r.done
}
