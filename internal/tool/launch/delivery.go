package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// readerPatience is how long a reader may take nothing, once the ranks have gone, before the rest is given up.
const readerPatience = 30 * time.Second

var (
	errOutputLost = errors.New("output was lost")
	errNotRead    = errors.New("its reader did not take the rest in time")
)

// sinkFor returns where one of a rank's streams goes.
func (s *supervisor) sinkFor(r *rank, shared *sink, suffix string) (*sink, error) {
	if s.OutputDir == "" {
		return shared, nil
	}
	file, err := openSink(filepath.Join(s.OutputDir, strings.ReplaceAll(r.String(), " ", "-")+suffix), s.sinkFailed)
	if err == nil {
		s.sinks = append(s.sinks, file)
	}
	return file, err
}

// sinkFailed ends the job if its reader has gone, as a program in a pipeline ends. Other trouble may pass.
func (s *supervisor) sinkFailed(failed *sink, err error) {
	s.post(func() {
		switch {
		case s.running == 0: // the outcome tells
		case failed.owned == nil && errors.Is(err, syscall.EPIPE):
			s.abandon(fmt.Errorf("%w: %w", errOutputLost, err))
		case !s.losingOutput:
			s.losingOutput = true
			s.notices.printf("output is being lost, and the job goes on: %v", err)
		}
	})
}

// outputLoss describes the first of the sinks that lost anything, or is nil.
func (s *supervisor) outputLoss() error {
	for _, sink := range s.sinks {
		if err := sink.failure.Load(); err != nil {
			return fmt.Errorf("%w: %w", errOutputLost, *err)
		}
	}
	return nil
}

// readerStopped is never true for a person, who may be reading in a pager and can press Ctrl-C.
func (s *supervisor) readerStopped(sink *sink) bool {
	return sink.stalled() > cmp.Or(s.readerPatience, readerPatience) && !s.attended()
}

func (s *supervisor) attended() bool {
	file, ok := s.Stdin.(*os.File)
	if !ok {
		return false
	}
	_, controlling := isTerminal(file)
	return controlling
}

// deliver waits for output to be taken, after the ranks have gone. It gives up on a reader that has
// stopped, and on any reader when the job's grace is over.
func (s *supervisor) deliver(delivered ...<-chan struct{}) {
	tick := time.NewTicker(lastGrace) // which a reader has even if the ranks used up the grace
	defer tick.Stop()
	for len(delivered) > 0 {
		select {
		case <-delivered[0]:
			delivered = delivered[1:]
		case work := <-s.posted:
			work()
		case sig := <-s.Signals:
			s.signalled(numberOf(sig))
		case <-tick.C:
			if s.giveUp() {
				return
			}
			tick.Reset(lastGrace / 10)
		}
	}
}

// giveUp abandons the sinks that are out of time, and reports whether no other is still being written.
func (s *supervisor) giveUp() bool {
	abandoned, busy := false, false
	for _, sink := range s.sinks {
		switch {
		case sink.stalled() == 0:
		case sink.abandoned.Load() || s.graceOver || s.readerStopped(sink):
			sink.abandoned.Store(true)
			sink.fail(errNotRead)
			abandoned = true
		default:
			busy = true
		}
	}
	return abandoned && !busy
}

// awaitStrays lets what a rank started, such as a tee, finish writing after the rank has exited. Time does
// not count while a slow reader holds that up, nor while it has a grace of its own, as a wrapper's program does.
func (s *supervisor) awaitStrays(r *rank) {
	const step = 20 * time.Millisecond
	left := strayGrace
	for _, relay := range r.relays {
		enough := relay.copied.Load() + 4*maxBacklog // of a stray that never stops
		for left > 0 && !relay.finished() {
			select {
			case <-relay.done:
			case <-time.After(step):
			}
			heldUp := relay.writing.Load() && relay.copied.Load() < enough && !s.readerStopped(relay.sink)
			if excused := heldUp || r.inGrace.Load(); !excused || r.killed.Load() || syscall.Kill(-r.pid, 0) != nil {
				left -= step
			}
		}
	}
}
