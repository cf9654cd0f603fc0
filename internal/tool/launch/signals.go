package launch

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// echoWindow is how far apart two copies of one signal may come, from a wrapper and to its whole group.
const echoWindow = 250 * time.Millisecond

var (
	endingSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}
	// Schedulers warn of a job's end with these. They mean nothing to the launcher.
	passedSignals = []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU}
)

// CatchSignals returns a channel for Config.Signals. It keeps them for the rest of the process's life,
// so that one which is repeated as the job ends cannot change the exit status.
func CatchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range slices.Concat(endingSignals, passedSignals, []syscall.Signal{syscall.SIGTSTP, syscall.SIGCONT}) {
		notify(signals, sig)
	}
	// This turns a closed pipe into an error. Ignoring the signal would too, but the ranks would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

// NotifyOfEnding relays the signals that end a job, for a caller that runs several.
func NotifyOfEnding(signals chan<- os.Signal) {
	for _, sig := range endingSignals {
		notify(signals, sig)
	}
}

func notify(signals chan<- os.Signal, sig syscall.Signal) {
	if sig != syscall.SIGHUP || !signal.Ignored(sig) { // as under nohup
		signal.Notify(signals, sig)
	}
}

func typed(sig syscall.Signal) bool { return sig == syscall.SIGINT || sig == syscall.SIGQUIT }

func (s *supervisor) signalled(sig syscall.Signal) {
	switch {
	case sig == syscall.SIGTSTP:
		s.suspend()
	case sig == syscall.SIGCONT:
		s.resume()
	case slices.Contains(passedSignals, sig):
		for _, r := range s.ranks {
			r.signalMember(sig)
		}
	case s.interruption == 0:
		s.interrupt(sig)
	case typed(sig) && time.Since(s.interruptedAt) > echoWindow:
		// Only a person repeats a signal out of impatience.
		s.endGrace()
	case sig == syscall.SIGTERM && !s.terminated:
		// LSF sends it after SIGINT, which a program may ignore.
		s.terminate(sig)
	}
}

// abandon ends the job for a reason of the launcher's own.
func (s *supervisor) abandon(why error) {
	if s.failure == nil && s.interruption == 0 {
		s.failure = why
		s.interrupt(syscall.SIGTERM)
	}
}

// interrupt passes a signal to every rank, and begins the grace.
func (s *supervisor) interrupt(sig syscall.Signal) {
	s.interruption, s.interruptedAt = sig, time.Now()
	for _, r := range s.ranks {
		// What is sent to every process may end a rank before it reaches us.
		r.interrupted = !r.done || r.fatalSignal() == sig && time.Since(r.exitedAt) < time.Second
	}
	s.terminate(sig)
	if s.running == 0 && typed(sig) {
		s.endGrace()
	}
	s.after(s.Grace, s.endGrace)
}

func (s *supervisor) terminate(sig syscall.Signal) {
	s.terminated = sig == syscall.SIGTERM
	for _, r := range s.ranks {
		r.terminate(sig)
	}
}

func (s *supervisor) endGrace() {
	s.graceOver = true
	for _, r := range s.ranks {
		if !r.done && !r.killed.Load() {
			s.outlasted++
		}
		r.kill()
	}
}

// suspend stops the ranks before their etcd, so that none runs on without it.
func (s *supervisor) suspend() {
	for _, r := range s.ranks {
		if r.suspended = r.suspended || !r.stopped || !r.stuck(); r.suspended {
			r.signal(syscall.SIGSTOP)
		}
	}
	s.clock.pause()
	stopSelf()
}

func (s *supervisor) resume() {
	for _, r := range s.ranks {
		if r.suspended {
			r.suspended = false
			r.signal(syscall.SIGCONT)
		}
	}
	s.clock.resume()
}

// stopSelf uses SIGSTOP because Go never gives a caught SIGTSTP its default action back. It may return first.
func stopSelf() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }

// untilSignal returns a context that an ending signal ends. stop gives that signal, or zero.
func untilSignal(ctx context.Context, signals <-chan os.Signal) (_ context.Context, stop func() syscall.Signal) {
	ctx, cancel := context.WithCancel(ctx)
	caught := make(chan syscall.Signal, 1)
	go func() {
		defer close(caught)
		for {
			select {
			case sig := <-signals:
				if sig == syscall.SIGTSTP {
					stopSelf()
				} else if slices.Contains(endingSignals, numberOf(sig)) {
					caught <- numberOf(sig)
					cancel()
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() syscall.Signal {
		cancel()
		return <-caught
	}
}

func numberOf(sig os.Signal) syscall.Signal {
	if number, ok := sig.(syscall.Signal); ok {
		return number
	}
	return syscall.SIGTERM
}
