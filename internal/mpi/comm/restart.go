package comm

import (
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

// A process whose rank is taken by one that does not answer is let in as its restart. If the job then finishes
// with no verdict on that rank, the process belonged to another job, and must not end as a spare that was not needed.

func (n *Node) passesForRestart(cfg *Config) bool {
	return n.Replacement() && !cfg.Spare && cfg.Identity.Rank < n.size
}

func errNoRestart(cfg *Config) error {
	return fault.Invalid("this process was no restart: another was rank %d of job %q until that finished", cfg.Identity.Rank, cfg.Identity.Job)
}

// verdictSearch reads the news of a job that ended before the node could observe it.
type verdictSearch struct {
	member int
	found  bool
}

func (s *verdictSearch) Convicted(v fault.Verdict) { s.found = s.found || v.Member == s.member }
func (*verdictSearch) Arrived(roster.Spare)        {}
func (*verdictSearch) Claimed(roster.Claim)        {}
func (*verdictSearch) Ended(error)                 {}

func (n *Node) hadVerdict(member int) bool {
	search := verdictSearch{member: member}
	n.detector.Observe(&search)
	return search.found
}
