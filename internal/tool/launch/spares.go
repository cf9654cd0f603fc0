package launch

import (
	"slices"

	"github.com/muster-ft/muster/internal/job/roster"
)

// byMember returns nil for a member that the launcher did not start.
func (s *supervisor) byMember(member int) *rank {
	if member >= 0 && member < min(s.Ranks, len(s.ranks)) {
		return s.ranks[member]
	}
	return s.spares[member]
}

// authorOf calls a spare by its number here.
func (s *supervisor) authorOf(end roster.End) string {
	if r := s.byMember(end.Member); r != nil {
		return r.String()
	}
	return end.Author()
}

// claimed passes over claims that the feed repeats, which would admit a spare that has since returned.
func (s *supervisor) claimed(claim *roster.Claim, revision int64) {
	if revision <= s.lastClaim {
		return
	}
	s.lastClaim = revision
	for _, member := range claim.Returned {
		if r := s.spares[member]; r != nil && r.admitted {
			r.admitted = false
			s.notices.printf("%v was not taken, and waits again", r)
			s.endStragglers()
		}
	}
	for i, member := range claim.Spares {
		if r := s.spares[member]; r != nil && !r.admitted {
			r.admitted = true
			if !r.spawned {
				s.notices.printf("%v joined as rank %d", r, claim.RankOf(i))
			}
		}
	}
}

// respawn starts a spare if r has failed, and there is a job left to take it.
func (s *supervisor) respawn(r *rank) {
	working := func(r *rank) bool { return !r.done && !r.unused() && !r.verdict.Valid() }
	if r.mourned || r.spawned || !r.verdict.Valid() || s.ended || s.interruption != 0 || s.over.Err() != nil ||
		s.started-s.spawner.count >= s.Ranks+s.Spares+s.Respawns || !slices.ContainsFunc(s.ranks, working) {
		return
	}
	r.mourned, s.nextShare = true, r.share
	if err := s.start(); err != nil {
		s.notices.printf("no respawn: %v", err)
	}
}
