package node

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// checkRestart takes the outcome of joining. A process whose rank is held by one that does not answer is let in
// as its restart. If the job then finishes with no verdict on that rank, the holder was alive all along. This
// process belonged to another job, and must not end as a spare that was not needed. The caller holds no lock.
func (n *Node) checkRestart(cfg *comm.Config, err error) error {
	rank := cfg.Identity.Rank
	finished := errors.Is(err, roster.ErrFinished) || errors.Is(err, fault.ErrJobDone)
	if !finished || !n.Replacement() || cfg.Spare || rank >= n.size || n.hadVerdict(rank) {
		return err
	}
	return fault.Invalid("this process was no restart: another was rank %d of job %q until that finished", rank, cfg.Identity.Job)
}

// verdictSearch reads the news of a job that ended before the node could observe it.
type verdictSearch struct {
	member int
	found  bool
}

func (s *verdictSearch) Convicted(v fault.Verdict) { s.found = s.found || v.Member == s.member }
func (*verdictSearch) Arrived(roster.Spare)        {}
func (*verdictSearch) Claimed(roster.Claim)        {}
func (*verdictSearch) Forgot(*roster.Past)         {}
func (*verdictSearch) Ended(error)                 {}

func (n *Node) hadVerdict(member int) bool {
	if n.observing {
		n.Engine.Lock()
		defer n.Engine.Unlock()
		return n.control.Failed(member)
	}
	search := verdictSearch{member: member}
	n.detector.Observe(&search)
	return search.found
}
