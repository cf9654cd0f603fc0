package launch

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/fault"
)

// fatalSignal is the signal that killed the rank, or zero. A shell reports its command's as an exit
// code above 128, which is believed if the member was a wrapper's and died without a word.
func (r *rank) fatalSignal() syscall.Signal {
	const lastSignal = 64
	if r.status.Signaled() {
		return r.status.Signal()
	}
	sig := r.status.ExitStatus() - exitSignalBase
	if r.wrapped() && r.verdict == fault.Exited && sig > 0 && sig <= lastSignal {
		return syscall.Signal(sig)
	}
	return 0
}

// outcome applies the rule for the job's exit code.
func (s *supervisor) outcome() (exitCode int, err error) {
	for _, f := range s.unfired {
		if s.interruption == 0 {
			s.notices.printf("%v had no effect: the rank had exited by then, or the job never formed", f)
		}
	}
	switch {
	case errors.Is(s.failure, errTimeout):
		return ExitTimeout, s.failure
	case s.failure != nil:
		return ExitFailed, s.failure
	}
	return exitCodeOf(s.ranks, s.interruption), nil
}

func exitCodeOf(ranks []*rank, interruption syscall.Signal) int {
	succeeded, cutShort := false, false
	var firstSignal syscall.Signal
	for _, r := range ranks {
		switch sig := r.fatalSignal(); {
		case r.fenced(), r.unused():
		case sig != 0:
			cutShort = cutShort || r.interrupted
			if firstSignal == 0 {
				firstSignal = sig
			}
		case r.status.ExitStatus() != 0:
			return r.status.ExitStatus()
		default:
			succeeded = true
		}
	}
	switch {
	case cutShort:
		return exitSignalBase + int(interruption)
	case succeeded:
		return 0
	case firstSignal != 0:
		return exitSignalBase + int(firstSignal)
	}
	return ExitFailed
}

// announceVerdict leaves a child's death to announceExit, which knows how it died.
func (s *supervisor) announceVerdict(r *rank) {
	switch {
	case r.interrupted, r.unused() && r.verdict == fault.Left:
	case r.verdict == fault.Left:
		s.notices.printf("%v left the job", r)
	case r.fenced():
		s.notices.printf("%v failed: %v", r, r.verdict)
	case r.wrapped() && !r.killed:
		s.notices.printf("%v failed: process %d exited without closing the job", r, r.member.PID)
	}
}

func (s *supervisor) announceExit(r *rank) {
	switch sig := r.fatalSignal(); {
	case r.unused() && (r.killed && s.ended || sig == 0 && (r.verdict == 0 || r.verdict == fault.Left)):
	case r.fenced() || r.interrupted && (sig != 0 || r.status == 0):
	case sig != 0:
		s.notices.printf("%v failed: killed by %s", r, signalName(sig))
	case r.status != 0:
		s.notices.printf("%v failed: exit status %d", r, r.status.ExitStatus())
	case s.anyJoined():
		s.announceQuietExit(r)
	}
}

// announceQuietExit explains an exit status of 0 that the other ranks see as a failure.
func (s *supervisor) announceQuietExit(r *rank) {
	switch {
	case r.verdict != fault.Exited || r.wrapped():
	case r.joined():
		s.notices.printf("%v failed: exited without closing the job", r)
	default:
		s.notices.printf("%v failed: exited before joining the job", r)
	}
}

func signalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return fmt.Sprint("signal ", int(sig))
}
