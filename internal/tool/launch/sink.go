package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// sink is where output goes: one of the launcher's streams, shared by many sources, or a rank's file.
// After a write has failed it tries the next, since a full disk may have room again.
type sink struct {
	name     string
	mu       *sync.Mutex
	writer   io.Writer
	terminal bool
	piece    int      // the most to write at once
	owned    *os.File // closed by its one relay
	midLine  *source  // whose line is unfinished, if anyone's

	onFailure func(*sink, error) // called for the first, without waiting
	failure   atomic.Pointer[error]
	// waitingSince is when the reader last took anything, and nil unless a write is waiting for it.
	waitingSince atomic.Pointer[time.Time]
	abandoned    atomic.Bool
	closed       atomic.Bool
}

func newSinks(stdout, stderr io.Writer, onFailure func(*sink, error)) (out, errs *sink) {
	out, errs = newSink("standard output", stdout, onFailure), newSink("standard error", stderr, onFailure)
	outFile, errFile := describe(stdout), describe(stderr)
	if os.SameFile(outFile, errFile) {
		return out, out
	}
	if outFile == nil || errFile == nil {
		errs.mu = out.mu // they may be one buffer
	}
	return out, errs
}

func newSink(name string, w io.Writer, onFailure func(*sink, error)) *sink {
	s := &sink{name: name, mu: new(sync.Mutex), writer: w, piece: math.MaxInt, onFailure: onFailure}
	if info := describe(w); info != nil && !info.Mode().IsRegular() {
		s.piece = 4 << 10 // what a pipe makes room for at a time
	}
	if w == nil {
		s.writer = io.Discard
	} else if file, ok := w.(*os.File); ok {
		s.terminal, _ = isTerminal(file)
	}
	return s
}

// openSink appends, so that a job which is started again keeps what it wrote before.
func openSink(path string, onFailure func(*sink, error)) (*sink, error) {
	// Without O_NONBLOCK, a named pipe that has no reader would hold up the supervisor.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	s := newSink(path, file, onFailure)
	s.owned = file
	return s, nil
}

func describe(w io.Writer) (info os.FileInfo) {
	if file, ok := w.(*os.File); ok {
		info, _ = file.Stat()
	}
	return info
}

// put writes in pieces, so that a slow reader can be told from one that has stopped. The caller holds mu.
func (s *sink) put(text []byte) {
	defer s.waitingSince.Store(nil)
	for len(text) > 0 && !s.abandoned.Load() {
		s.waitingSince.Store(new(time.Now()))
		n, err := s.writer.Write(text[:min(len(text), s.piece)])
		text = text[n:]
		if file, ok := s.writer.(*os.File); ok && errors.Is(err, syscall.EAGAIN) {
			err = awaitRoom(file)
		}
		if err != nil {
			s.fail(err)
			return
		}
	}
}

// awaitRoom is for a stream that another process, which shares it, has made non-blocking.
func awaitRoom(file *os.File) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return conn.Control(func(fd uintptr) {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1) // the next write has any error
	})
}

func (s *sink) fail(err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	err = fmt.Errorf("%s: %w", s.name, err)
	if s.failure.CompareAndSwap(nil, &err) && s.onFailure != nil {
		go s.onFailure(s, err)
	}
}

func (s *sink) close() {
	if s.owned == nil {
		return
	}
	if err := s.owned.Close(); err != nil { // NFS reports a full disk only now
		s.fail(err)
	}
	s.closed.Store(true)
}

// stalled is how long the reader has kept a write waiting.
func (s *sink) stalled() time.Duration {
	if since := s.waitingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// source is one writer to a sink. Its lines never run into another's.
type source struct {
	sink *sink
	tag  string
}

func (s *source) write(text []byte) {
	if len(text) == 0 {
		return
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
	s.sink.put(text)
}
