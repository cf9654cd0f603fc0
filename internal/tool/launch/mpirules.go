package launch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
)

// lastWords lets the ranks of a program that has not joined, which often fail for one reason, each say why.
const lastWords = 250 * time.Millisecond

// endIfUnformed applies MPI's rule that nobody survives a failure until every rank has joined.
func (s *supervisor) endIfUnformed(r *rank) {
	switch {
	case !s.MPI || r.spare || s.falseStart != nil || s.interruption != 0:
	case r.joined():
		if !s.hasFormed() {
			s.endFalseStart(r)
		}
	case r.status != 0 || s.anyJoined():
		s.endFalseStart(r)
	}
}

// endIfDeserted looks for a rank that exited 0 while the program might still have been one that never joins.
func (s *supervisor) endIfDeserted() {
	if !s.MPI {
		return
	}
	if i := slices.IndexFunc(s.ranks, func(r *rank) bool { return r.done && !r.spare && !r.joined() }); i >= 0 {
		s.endIfUnformed(s.ranks[i])
	}
}

// hasFormed asks etcd if it must, since the news of an exit may overtake the watch.
func (s *supervisor) hasFormed() bool {
	if s.formed || s.ended {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), etcdPatience)
	defer cancel()
	missing, _ := s.roster.Missing(ctx) // it is refused once the job has ended
	return len(missing) == 0
}

func (s *supervisor) endFalseStart(r *rank) {
	s.falseStart = r
	end := func() {
		if s.interruption == 0 && s.running > 0 && !s.aborted {
			s.notices.printf("ending the job, since %v failed before it had formed", r)
			s.interrupt(syscall.SIGTERM)
		}
	}
	if s.anyJoined() {
		end()
	} else {
		s.after(lastWords, end)
	}
}

// judgeAsMPI is judgeRanks for mpiexec, under which a rank's exit code counts only if the others did not deal with its failure.
func (s *supervisor) judgeAsMPI() (exitCode int, err error) {
	switch {
	case s.falseStart != nil:
		return s.falseStart.failureCode(), nil
	case s.interruption != 0, !s.ended && slices.ContainsFunc(s.ranks, (*rank).retired):
		return s.judgeRanks()
	case s.aborted:
		return s.judgeAbort()
	case !s.ended && s.anyJoined():
		if victim := s.firstVictim(); victim != nil {
			return victim.failureCode(), nil
		}
		return ExitFailed, nil
	}
	if r := cmp.Or(s.victimAtTheEnd(), s.failedAfterTheEnd()); r != nil {
		return r.failureCode(), nil
	}
	return 0, nil
}

// victimAtTheEnd is the rank whose failure was fatal to MPI_Finalize, or nil. By then there is no job left to abort.
func (s *supervisor) victimAtTheEnd() *rank {
	if r := s.failedAfterTheEnd(); r != nil && r.followed {
		return s.firstVictim()
	}
	return nil
}

// judgeAbort gives the code of an abort, with which its author exits. One that a death provoked gives the victim's.
func (s *supervisor) judgeAbort() (exitCode int, err error) {
	author, victim := s.byMember(s.conclusion.Member), s.firstVictim()
	switch {
	case author == nil || !s.conclusion.Aborted:
		return ExitFailed, ErrAborted
	case victim != nil && !strings.Contains(s.conclusion.Reason, "MPI_Abort"):
		return victim.failureCode(), nil
	case author.fatalSignal() == 0 && strings.Contains(s.conclusion.Reason, "MPI_Abort"):
		return author.status.ExitStatus(), nil
	}
	return author.failureCode(), nil
}

// firstVictim is the first rank to have failed, or nil. One that exited 0 may only have followed the others, so it
// comes after them. Last is one that is known to have followed.
func (s *supervisor) firstVictim() *rank {
	var first, firstFollower, firstQuiet *rank
	for _, r := range s.ranks {
		switch {
		case r.unused() || !r.verdict.Valid() || r.parted():
		case r.verdict == fault.Left && r.status == 0: // it was in MPI_Finalize, and another waited for it
		case r.status == 0:
			firstQuiet = earlier(firstQuiet, r)
		case r.followed:
			firstFollower = earlier(firstFollower, r)
		default:
			first = earlier(first, r)
		}
	}
	return cmp.Or(first, firstQuiet, firstFollower)
}

// failedAfterTheEnd is, under MPI's rules, the lowest rank that finalized and then did not exit 0, unless we killed it.
func (s *supervisor) failedAfterTheEnd() *rank {
	if !s.MPI || !s.ended || s.aborted {
		return nil
	}
	for _, r := range s.ranks {
		if !r.unused() && r.finalized() && !r.killed.Load() && !r.interrupted && r.status != 0 {
			return r
		}
	}
	return nil
}

// finalized reports, of a job that has ended, whether the rank got as far as MPI_Finalize. It has a verdict all the
// same if it parted there, or another waited for it.
func (r *rank) finalized() bool {
	return !r.verdict.Valid() || r.parted() || r.verdict == fault.Left && !r.retired()
}

// failureCode is the rank's exit status as a shell gives it, but never zero.
func (r *rank) failureCode() int {
	if sig := r.fatalSignal(); sig != 0 {
		return exitSignalBase + int(sig)
	}
	return cmp.Or(r.status.ExitStatus(), ExitFailed)
}

// closing names, in the program's terms, what a rank must do before it exits.
func (s *supervisor) closing() string {
	if s.MPI {
		return "MPI_Finalize"
	}
	return "closing the job"
}
