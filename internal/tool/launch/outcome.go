package launch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/fault"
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

// retired says that the rank left in good order, with the status of a process that SIGTERM has ended.
func (r *rank) retired() bool {
	return r.verdict == fault.Left && r.status.ExitStatus() == exitSignalBase+int(syscall.SIGTERM)
}

// sumUp says what can be known only at the end.
func (s *supervisor) sumUp() {
	if s.interruption == 0 {
		for _, f := range s.unfired {
			s.notices.printf("%v had no effect: the rank had exited by then, or the job never formed", f)
		}
	}
	if r := s.failedAfterTheEnd(); r != nil && r.fatalSignal() == 0 && s.victimAtTheEnd() == nil {
		s.notices.printf("%v exited with status %d after MPI_Finalize", r, r.status.ExitStatus())
	}
	if !s.ended && slices.ContainsFunc(s.ranks, (*rank).retired) {
		s.notices.printf("the job is unfinished: its ranks have retired")
	}
	if s.outlasted > 0 && !typed(s.interruption) {
		s.notices.printf("killed %d of the ranks at the end of the grace of %v: --grace sets it", s.outlasted, s.Grace)
	}
}

// outcome applies the rule for the job's exit code.
func (s *supervisor) outcome() (exitCode int, err error) {
	if s.MPI {
		exitCode, err = s.judgeAsMPI()
	} else {
		exitCode, err = s.judgeRanks()
	}
	loss := s.outputLoss()
	switch {
	case errors.Is(s.failure, errTimeout):
		exitCode, err = ExitTimeout, s.failure
	case errors.Is(s.failure, errOutputLost), s.failure == nil && exitCode == 0 && errors.Is(loss, syscall.EPIPE):
		return exitSignalBase + int(syscall.SIGPIPE), loss
	case s.failure != nil:
		exitCode, err = ExitFailed, s.failure
	}
	switch {
	case loss == nil:
		return exitCode, err
	case err != nil:
		return exitCode, fmt.Errorf("%w, and %w", err, loss)
	}
	return cmp.Or(exitCode, ExitFailed), loss
}

func (s *supervisor) judgeRanks() (exitCode int, err error) {
	var lastSuccess *rank
	var losses []*rank
	var firstSignal syscall.Signal
	cutShort, retired := false, false
	for _, r := range s.ranks {
		switch sig := r.fatalSignal(); {
		case r.unused():
		case r.retired():
			retired = true
		case r.fenced():
			losses = append(losses, r)
		case sig != 0:
			cutShort = cutShort || r.interrupted
			firstSignal, losses = cmp.Or(firstSignal, sig), append(losses, r)
		case r.status.ExitStatus() != 0:
			return r.status.ExitStatus(), nil
		case r.wrapped() && r.verdict == fault.Exited: // the 0 may be that of a tee, after a crash
			cutShort, losses = cutShort || r.interrupted, append(losses, r)
		default:
			lastSuccess = later(lastSuccess, r)
		}
	}
	lastLoss := lastAfter(lastSuccess, losses)
	switch {
	case cutShort:
		return exitSignalBase + int(s.interruption), nil
	case s.aborted:
		return ExitFailed, ErrAborted
	case retired && !s.ended:
		return exitSignalBase + int(syscall.SIGTERM), nil
	case s.interruption != 0 && s.anyJoined() && !s.ended:
		return exitSignalBase + int(s.interruption), nil // its ranks went in good order, but none closed it
	case lastSuccess != nil && lastSuccess.inGrace.Load() && s.anyJoined() && !s.ended:
		return exitSignalBase + int(syscall.SIGTERM), nil // the same, after --term
	case lastSuccess != nil && s.vouches(lastSuccess, lastLoss):
		return 0, nil
	case lastSuccess != nil:
		err = fmt.Errorf("the job did not finish: %v exited 0, but went before %v was lost", lastSuccess, lastLoss)
	}
	if firstSignal != 0 {
		return exitSignalBase + int(firstSignal), err
	}
	return ExitFailed, err
}

// vouches reports whether a rank's success speaks for the job. It cannot for the work of one that was lost
// after it had gone. Of a program that never joins we know nothing but the exit codes.
func (s *supervisor) vouches(success, loss *rank) bool {
	finished := s.ended && !success.verdict.Valid()
	return finished || !s.anyJoined() || loss == nil
}

// lastAfter returns the last of the losses that came after a success, or nil. Each is compared with the success
// itself, because the order of deaths and that of verdicts may disagree.
func lastAfter(success *rank, losses []*rank) (last *rank) {
	for _, loss := range losses {
		if success != nil && later(loss, success) == loss {
			last = later(last, loss)
		}
	}
	return last
}

// later returns the rank that was in the job for longer. The first may be nil. Verdicts give the order,
// since a process may outlive its place in the job, and exits give it where etcd has none. Two deaths have
// an order of their own, which their verdicts may not keep.
func later(a, b *rank) *rank {
	went := func(r *rank) int64 { return cmp.Or(r.convictedAt, math.MaxInt64) }
	if a != nil && a.died() && b.died() {
		went = func(r *rank) int64 { return int64(r.diedAt) }
	}
	if a != nil && cmp.Or(cmp.Compare(went(a), went(b)), a.exitedAt.Compare(b.exitedAt)) > 0 {
		return a
	}
	return b
}

// earlier is the opposite of later.
func earlier(a, b *rank) *rank {
	if a != nil && later(a, b) == b {
		return a
	}
	return b
}

// died says that the rank was seen to die, and was in the job until then.
func (r *rank) died() bool { return r.diedAt != 0 && (r.verdict == 0 || r.verdict == fault.Exited) }

// announceVerdict leaves a child's death to announceExit, which knows how it died.
func (s *supervisor) announceVerdict(r *rank) {
	switch {
	case r.interrupted, r.unused() && r.verdict == fault.Left, r.parted():
	case r.verdict == fault.Left:
		s.notices.printf("%v left the job", r)
	case r.fenced():
		s.notices.printf("%v failed: %v", r, r.verdict)
	case r.wrapped() && !r.killed.Load():
		s.notices.printf("%v failed: process %d exited without %s", r, r.member.PID, s.closing())
	}
}

func (s *supervisor) announceExit(r *rank) {
	switch sig := r.fatalSignal(); {
	case r.unused() && (r.killed.Load() && (s.ended || r.spawned) || sig == 0 && (r.verdict == 0 || r.verdict == fault.Left)):
	case r.fenced() || s.aborted && r.killed.Load() || r.interrupted && (sig != 0 || r.status == 0):
	case r.retired(), s.MPI && sig == 0 && r.parted():
	case s.MPI && sig == 0 && r.joined() && !r.verdict.Valid(): // the job had ended, perhaps by an abort with this code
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
	case r.verdict != fault.Exited || r.wrapped() || r.unused() && !r.joined():
	case r.joined():
		s.notices.printf("%v failed: exited without %s", r, s.closing())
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
