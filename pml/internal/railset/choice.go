package railset

import "slices"

// A pair has at most one lossless link, and then no other. A stream cannot leave such a link, since no copy of its
// frames is kept. So when both members dial at once, they must agree on one before either has used the other. The
// lower member takes the first that it gets and closes the rest. The higher sends nothing on a lossless link until
// the lower's stream has begun there.

// AwaitsChoice reports that a new link which is not Redundant must be a Candidate first.
func (s *Set[L]) AwaitsChoice(l L) bool { return s.Higher && l.rail().lossless }

// Propose makes a link one of the Candidates.
func (s *Set[L]) Propose(l L) { s.Candidates = append(s.Candidates, l) }

// IsCandidate reports a link that has been proposed, and neither added nor removed since.
func (s *Set[L]) IsCandidate(l L) bool { return slices.Contains(s.Candidates, l) }

// Links returns a copy of the rails and the candidates.
func (s *Set[L]) Links() []L { return slices.Concat(s.All, s.Candidates) }

func (s *Set[L]) withdraw(l L) {
	s.Candidates = slices.DeleteFunc(s.Candidates, func(other L) bool { return other == l })
}
