package rules

import (
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/job/roster"
)

func TestRuling(t *testing.T) {
	// Each member's testimony: it reaches the accuse(r), the accuse(d), (b)oth or (n)either; or it
	// is (s)ilent, silent and (e)xpired, or has (f)ailed. Member 0 accuses the last.
	for _, tc := range []struct {
		members      string
		urgent, last bool
		losers       []int
		decided      bool
	}{
		{members: "rrd", losers: []int{2}, decided: true},
		{members: "rdd", losers: []int{0}, decided: true},
		{members: "rbnd", losers: []int{3}, decided: true},
		{members: "rde", losers: []int{0}, decided: true},
		{members: "ree", losers: []int{2}, decided: true},
		{members: "rffd", losers: []int{3}, decided: true},
		{members: "brd", decided: true},
		{members: "rrb", decided: true},
		{members: "rrf", decided: true},
		{members: "srd"},
		{members: "rrrsd"},
		{members: "rrrsd", last: true, losers: []int{4}, decided: true},
		{members: "rsss", last: true, decided: true},
		{members: "rrsd", last: true, decided: true},
		{members: "rnnss", urgent: true, losers: []int{4}, decided: true},
		{members: "rnsss", urgent: true},
		{members: "rnsss", urgent: true, last: true, decided: true},
		{members: "rnnds", urgent: true, decided: true},
		{members: "rnnnd", urgent: true, decided: true},
		{members: "rs", urgent: true, losers: []int{1}, decided: true},
	} {
		h := roster.Hearing{Testimonies: map[int]roster.Testimony{}, Leased: map[int]bool{}, Failed: map[int]bool{}}
		for member, said := range tc.members {
			h.Leased[member], h.Failed[member] = said != 'e' && said != 'f', said == 'f'
			if said != 's' && h.Leased[member] {
				h.Testimonies[member] = roster.Testimony{Accuser: said == 'r' || said == 'b', Accused: said == 'd' || said == 'b'}
			}
		}
		dispute := roster.Dispute{Accused: len(tc.members) - 1, Urgent: tc.urgent}
		if losers, decided := rule(dispute, &h, len(tc.members), tc.last); !slices.Equal(losers, tc.losers) || decided != tc.decided {
			t.Errorf("%+v: got losers %v, decided %v", tc, losers, decided)
		}
	}
}
