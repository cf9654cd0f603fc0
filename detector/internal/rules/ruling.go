package rules

import (
	"slices"

	"github.com/muster-ft/muster/internal/job/roster"
)

// rule says who loses a dispute, which may be nobody. Unless last is set, it may instead leave the dispute
// undecided, to wait for more testimony.
//
// An urgent dispute convicts the accused if most members have testified and none can reach it. In any other,
// each member that reaches just one party is on that party's side, and the smaller side loses. On a tie, the side
// with the lowest member wins. Nobody loses while the witnesses that are still to come could change the outcome.
func rule(d roster.Dispute, h *roster.Hearing, size int, last bool) (losers []int, decided bool) {
	accuser, heard := h.Testimonies[d.Accuser]
	switch {
	case h.Failed[d.Accuser] || h.Failed[d.Accused] || accuser.Accused || h.Testimonies[d.Accused].Accuser:
		return nil, true
	case accuser.Short || h.Testimonies[d.Accused].Short:
		return nil, true // that explains the lack of a link, and it may pass
	case !heard:
		return nil, last
	}

	// Those that reach both parties, or neither, or could not try, are on no side.
	var ours, theirs []int
	var witnesses, awaited, live int
	reached := false
	for member := range size {
		t, heard := h.Testimonies[member]
		switch {
		case h.Failed[member]:
			continue
		case t.Short:
		case heard:
			witnesses++
		case h.Leased[member]:
			awaited++
		}
		live++
		reached = reached || t.Accused
		switch {
		case t.Short:
		case t.Accuser && !t.Accused:
			ours = append(ours, member)
		case t.Accused && !t.Accuser:
			theirs = append(theirs, member)
		}
	}

	if d.Urgent {
		if !reached && 2*witnesses > live-1 {
			return []int{d.Accused}, true
		}
		return nil, reached || last
	}
	// An accused that cannot reach etcd counts only where others speak for it.
	weight := len(theirs)
	if !slices.Contains(theirs, d.Accused) {
		theirs = append(theirs, d.Accused)
		weight += min(weight, 1)
	}
	margin := len(ours) - weight
	switch {
	case awaited > 0 && (!last || max(margin, -margin) <= awaited):
		return nil, last
	case margin > 0, margin == 0 && slices.Min(ours) < slices.Min(theirs):
		return theirs, true
	}
	return ours, true
}
